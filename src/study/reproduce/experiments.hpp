// One function, and one file, for each experiment.
#pragma once

#include "study/reproduce/lab.hpp"

namespace kinkbound::reproduction {

// The checks of section 11.
Experiment rigidity(Lab& lab);
Experiment sphere_factor(Lab& lab);
Experiment circle(Lab& lab);
Experiment trained_networks(Lab& lab);
Experiment caps(Lab& lab);

// Numerical evidence for sections 5 to 10.
Experiment concentration(Lab& lab);
Experiment harmonics(Lab& lab);
Experiment complexity(Lab& lab);
Experiment projection(Lab& lab);
Experiment multiplier(Lab& lab);
Experiment both_sides(Lab& lab);

}  // namespace kinkbound::reproduction
