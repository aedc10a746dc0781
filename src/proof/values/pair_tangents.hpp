// The difference of two networks as a product of linear steps and slopes, which an ellipsoid claim
// bounds. That sees that the pairs' errors cannot all peak at one point, which lines do not.
#pragma once

#include "proof/values/problem.hpp"

namespace kinkbound::proof {

/// The inputs are the change from `middle`, and then the number 1. `anchors` are the ranges of the
/// joint units there. The problem must have pairs. Its lines are left for the caller to set.
ValueProblem::Secants pair_tangents(const ValueProblem& problem, const Vector& middle,
                                    const Ranges& anchors);

}  // namespace kinkbound::proof
