// What it costs to put one ReLU unit on another's hyperplane. Write the first's pre-activation as
// z = c z' + e(x), where z' is the second's. ReLU is 1-Lipschitz, so relu(z) is within |e(x)| of
// relu(c z') = |c| relu(+-z'). This holds for any c: a good one only makes e small.
#pragma once

#include "kinkbound/network.hpp"
#include "proof/canon/change.hpp"

namespace kinkbound::proof {

struct UnitMove {
  Index from;
  Index onto;
  /// The c above.
  double factor;
};

/// Bounds |e(x)| on `domain`, which is written out.
ValueChange move_residual(const Network& network, const Domain& domain, const UnitMove& move);

/// Makes the move in `moved`, whose unit `from` is still that of `network`, and returns a bound on
/// the change of its outputs.
ValueChange move_unit(const Network& network, const Domain& domain, const UnitMove& move,
                      Network& moved);

}  // namespace kinkbound::proof
