// One function, and one file, for each experiment.
#pragma once

#include "paper/reproduce/experiment_context.hpp"

namespace kinkbound::reproduction {

// The checks of section 11.
Experiment rigidity(ExperimentContext& context);
Experiment sphere_factor(ExperimentContext& context);
Experiment circle(ExperimentContext& context);
Experiment trained_networks(ExperimentContext& context);
Experiment caps(ExperimentContext& context);

// Numerical evidence for sections 5 to 10.
Experiment concentration(ExperimentContext& context);
Experiment harmonics(ExperimentContext& context);
Experiment complexity(ExperimentContext& context);
Experiment projection(ExperimentContext& context);
Experiment multiplier(ExperimentContext& context);
Experiment both_sides(ExperimentContext& context);

}  // namespace kinkbound::reproduction
