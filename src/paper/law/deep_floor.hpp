// Test D: one output of a dense network of any depth, whose layers have bounded spectral norms.
#pragma once

#include "paper/law/claim.hpp"

namespace kinkbound::law {

/// Test D needs slopes of at most 1 in size, and the value 0 at 0.
std::optional<FailedHypothesis> failed_activation_hypothesis(const Activation& activation);

/// Test D for `options.hidden` and `options.norms`, at the error `mse` < variance. With
/// `options.measured`, which must have rounded `mse`, the layers and their norms are paid for.
ScalarFloor deep_floor(const FloorOptions& options, const ScalarLaw& law, double mse,
                       FloorRange range);

}  // namespace kinkbound::law
