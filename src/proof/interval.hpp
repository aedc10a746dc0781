#pragma once

#include <algorithm>
#include <limits>

namespace kinkbound::proof {

struct Interval {
  double low;
  double high;
};

constexpr Interval kWholeLine{-std::numeric_limits<double>::infinity(),
                              std::numeric_limits<double>::infinity()};

inline bool strictly_inside(double value, const Interval& interval) {
  return interval.low < value && value < interval.high;
}

inline Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

/// The largest absolute value in it.
inline double magnitude(const Interval& interval) { return std::max(-interval.low, interval.high); }

}  // namespace kinkbound::proof
