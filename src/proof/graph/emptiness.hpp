// Shows that a region of a graph has no volume, from nonnegative weights on its constraints.
#pragma once

#include "proof/graph/region.hpp"

namespace kinkbound::proof {

/// True only if the region has no volume. `ranges` must hold on it.
///
/// The weighted sum of the constraints is at least 0 on the region. In a box it is bounded by
/// back-substitution, and must be negative. Otherwise each cut must be of a unit that only stable
/// units feed, so that it is a half-space, and exact weights are solved for.
bool proves_empty(const GraphRegion& region, const Ranges& ranges,
                  std::span<const Multiplier> multipliers, BackSubstitution& substitution);

}  // namespace kinkbound::proof
