// Choices of where to cut that do not depend on the way to bound.
#pragma once

#include <optional>

#include "proof/input_region.hpp"

namespace kinkbound {

/// Smaller boxes and slope ranges are lost in the rounding of their bounds.
constexpr double kSmallestSplitShare = 1e-10;

/// Halves one side of a boxed region, unless it is tiny.
std::optional<proof::Split> halve_side(const proof::InputRegion& region, Index coordinate);

/// The middle of the part of a range of pre-activations where a smooth activation bends.
double bending_middle(proof::Interval range);

/// A power of two a little above the median of the kinks' distances from the origin.
double median_scale(std::vector<double> distances);

}  // namespace kinkbound
