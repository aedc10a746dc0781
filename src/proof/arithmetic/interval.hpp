#pragma once

#include <algorithm>
#include <limits>
#include <memory>

#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {

/// Holds a real number. An end that arithmetic has lost, to NaN or to an overflow towards the other
/// end, becomes infinite. The ends are constant so that no assignment can go around that.
struct Interval {
  constexpr Interval() = default;
  constexpr Interval(double least, double greatest)
      : low(least < kEndless ? least : -kEndless),
        high(greatest > -kEndless ? greatest : kEndless) {}
  constexpr explicit Interval(double point) : Interval(point, point) {}
  constexpr Interval(const Interval&) = default;
  constexpr Interval& operator=(const Interval& other) {  // NOLINT: harmless on itself
    const Interval copy = other;
    std::construct_at(this, copy);
    return *this;
  }

  /// The part up to `level` for side 0, and from it for side 1.
  [[nodiscard]] constexpr Interval side_of(double level, int side) const {
    return side == 0 ? Interval{low, level} : Interval{level, high};
  }

  const double low = 0;
  const double high = 0;

 private:
  static constexpr double kEndless = std::numeric_limits<double>::infinity();
};

constexpr Interval kWholeLine{-std::numeric_limits<double>::infinity(),
                              std::numeric_limits<double>::infinity()};

inline bool strictly_inside(double value, const Interval& interval) {
  return interval.low < value && value < interval.high;
}

inline Interval hull(const Interval& a, const Interval& b) {
  return {smaller(a.low, b.low), larger(a.high, b.high)};
}

/// Its ends cross if the two share no point.
inline Interval intersection(const Interval& a, const Interval& b) {
  return {larger(a.low, b.low), smaller(a.high, b.high)};
}

/// The largest absolute value in it.
inline double magnitude(const Interval& interval) { return larger(-interval.low, interval.high); }

}  // namespace kinkbound::proof
