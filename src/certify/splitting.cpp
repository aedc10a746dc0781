#include "certify/splitting.hpp"

#include <cmath>

namespace kinkbound {

std::optional<proof::Split> halve_side(const proof::InputRegion& region, Index coordinate) {
  // Kinks with round coefficients would run through exact midpoints, or a hair beside them.
  constexpr double kOffCenter = 0.4937131;
  const proof::Interval& side = region.box()[coordinate];
  const proof::Split split{side.low + kOffCenter * (side.high - side.low),
                           static_cast<std::int32_t>(coordinate), 0,
                           proof::Split::Kind::coordinate};
  const bool wide = side.high - side.low > kSmallestSplitShare * magnitude(side);
  return wide && region.allows_box_split(split) ? std::optional(split) : std::nullopt;
}

std::optional<proof::Split> halve_slices(const proof::GraphRegion& region, bool last_resort) {
  constexpr Index kFewSignSlices = 64;
  const proof::SliceRange slices = region.slices();
  if (slices.size() == 1 ||
      (!last_resort && region.problem().slices.by_signs() && slices.size() > kFewSignSlices)) {
    return std::nullopt;
  }
  return proof::Split{.index = static_cast<std::int32_t>(slices.first + slices.size() / 2),
                      .kind = proof::Split::Kind::slice};
}

std::optional<proof::Split> halve_slopes(const Activation& activation, std::int32_t unit,
                                         const proof::UnitBounds& bounds) {
  proof::Split split{.index = unit, .kind = proof::Split::Kind::level};
  if (!activation.is_piecewise_linear()) {
    split.value = bending_middle(bounds.range);
    const bool wide = bounds.slopes.high - bounds.slopes.low > kSmallestSplitShare;
    return wide && strictly_inside(split.value, bounds.range) ? std::optional(split) : std::nullopt;
  }
  const std::vector<double>& breakpoints = activation.breakpoints();
  const auto first = std::ranges::upper_bound(breakpoints, bounds.range.low);
  const auto last = std::ranges::lower_bound(breakpoints, bounds.range.high);
  split.value = first[(last - first - 1) / 2];
  return split;
}

std::optional<double> scale_of_vast_side(proof::Interval side, double scale) {
  constexpr double kVastness = 0x1p12;
  const double length = median_scale({std::max({scale / 2, side.low, -side.high})});
  return side.high - side.low > kVastness * length ? std::optional(length) : std::nullopt;
}

double median_scale(std::vector<double> distances) {
  if (distances.empty()) {
    return 1;
  }
  const auto median = distances.begin() + std::ssize(distances) / 2;
  std::ranges::nth_element(distances, median);
  return std::ldexp(2.0, std::ilogb(std::clamp(*median, 0x1p-99, 0x1p99)));
}

}  // namespace kinkbound
