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

double bending_middle(proof::Interval range) {
  // Smooth activations do nearly all their bending within this distance of 0.
  constexpr double kBendingRange = 4;
  const double from = std::max(range.low, std::min(-kBendingRange, 3 * range.high));
  const double to = std::min(range.high, std::max(kBendingRange, 3 * range.low));
  return (from + to) / 2;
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
