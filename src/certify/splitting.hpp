// Choices of where to cut that do not depend on the way to bound.
#pragma once

#include <optional>

#include "proof/activations/bending.hpp"
#include "proof/graph/region.hpp"
#include "proof/graph/unit_bounds.hpp"
#include "proof/tree/input_region.hpp"

namespace kinkbound {

/// Smaller boxes and slope ranges are lost in the rounding of their bounds.
constexpr double kSmallestSplitShare = 1e-10;

/// Halves one side of a boxed region, unless it is tiny.
std::optional<proof::Split> halve_side(const proof::InputRegion& region, Index coordinate);

/// Halves the Jacobian's slices. Many signs are split only as a `last_resort`, since each gains
/// little.
std::optional<proof::Split> halve_slices(const proof::GraphRegion& region, bool last_resort);

/// The cut that halves what is left of a unit's slopes, unless that is next to nothing.
std::optional<proof::Split> halve_slopes(const Activation& activation, std::int32_t unit,
                                         const proof::UnitBounds& bounds);

/// If a side reaches so far beyond kinks at `scale` that it is best taken as unbounded: a power of
/// two at about which its own kinks lie.
std::optional<double> scale_of_vast_side(proof::Interval side, double scale);

/// A power of two a little above the median of the kinks' distances from the origin.
double median_scale(std::vector<double> distances);

}  // namespace kinkbound
