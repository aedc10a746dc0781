#pragma once

#include <span>

#include "proof/ridge/region.hpp"

namespace kinkbound::proof {

/// True only if the region has no interior. For kinks that meet in a point or touch the ball, where
/// no rounded multipliers can show it: exact ones are solved for on the constraints that
/// `multipliers` name. Gives up on more than 48 of them.
bool exactly_empty(const Region& region, std::span<const Multiplier> multipliers);

}  // namespace kinkbound::proof
