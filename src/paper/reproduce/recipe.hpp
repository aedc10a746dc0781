#pragma once

#include "paper/reproduce/experiment_context.hpp"

namespace kinkbound::reproduction {

/// Trains as for the table of section 11, with full-batch Adam at the rate 0.008. The first third
/// of the steps lower the error, and the rest 20 (MSE - 0.45)+ + 0.003 path norm + 0.2 MSE.
Network train_by_recipe(const Dataset& data, Index width, Index steps, ExperimentContext& context);

}  // namespace kinkbound::reproduction
