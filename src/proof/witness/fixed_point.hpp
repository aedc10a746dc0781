// The outputs of a graph at two points, in fixed-point arithmetic with as many bits as it takes.
// Two witnesses in one cell of a deep network can be very close, and a bound on the rounding of
// float64 grows with the product of the layers' absolute norms.
#pragma once

#include "kinkbound/graph.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {

/// Encloses f(x) - f(y) to within about 2^-bits. Every radius is 0 if no bit was dropped. Uses the
/// thread budget.
std::vector<Enclosure> enclose_change(const Graph& graph, const ExactPoint& x, const ExactPoint& y,
                                      int bits);

}  // namespace kinkbound::proof
