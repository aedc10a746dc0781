#pragma once

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// A bound on these lines of the Jacobian from absolute values alone. It is cheap, and as a rule
/// far too large. May be infinite.
double triangle_bound(const GraphProblem& problem, const Ranges& ranges, LineRange lines,
                      double safety_factor);

}  // namespace kinkbound::proof
