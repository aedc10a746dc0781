#pragma once

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// A bound on these slices of the Jacobian from absolute values alone. It is cheap, and as a rule
/// far too large. May be infinite.
double triangle_bound(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                      double safety_factor);

/// For every node: at least the sum of the absolute terms in the tangent of each pre-activation, if
/// no input moves by more than its scale.
std::vector<Vector> absolute_tangents(const GraphProblem& problem, const Ranges& ranges,
                                      double safety_factor);

}  // namespace kinkbound::proof
