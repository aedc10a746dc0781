// Exact changes to a graph that leave its function as it is, and tighten the relaxation.
//
// - A rising activation that only a max pooling reads moves behind the pooling, where it has fewer
//   units.
// - The relaxation lets all units switch independently. So where two nodes hold ReLUs of the same
//   or of opposite differences, as the maximum and the minimum of pairs do, the second is written
//   with the first: relu(-u) = relu(u) - u. Absolute values are shared likewise.
// - A large dense matrix that is nearly all zeros becomes a sparse one.
#pragma once

#include "proof/graph/problem.hpp"

namespace kinkbound::proof {

/// False if the graph has no pooling, no such twins and no such matrix. Certificates rely on just
/// these changes.
bool simplify(GraphProblem& problem);

}  // namespace kinkbound::proof
