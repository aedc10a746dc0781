// Arithmetic on intervals that rounds outwards. Where an operation has no value for some of its
// operands, the result is the whole line.
#pragma once

#include "proof/graph/signed_interval.hpp"

namespace kinkbound::proof {

inline Interval operator-(Interval a) { return {-a.high, -a.low}; }
inline Interval operator+(Interval a, Interval b) {
  return {-signed_sum_above(-a.low, -b.low), signed_sum_above(a.high, b.high)};
}
inline Interval operator-(Interval a, Interval b) { return a + -b; }
inline Interval operator*(Interval a, Interval b) { return interval_product(a, b); }
inline Interval operator*(double a, Interval b) { return Interval(a) * b; }

inline Interval inverse(Interval a) {
  if (!(a.low > 0 || a.high < 0)) {
    return kWholeLine;
  }
  const Interval wide{below(1 / a.high), above(1 / a.low)};
  return wide.side_of(a.low > 0 ? larger(wide.low, 0.0) : smaller(wide.high, 0.0),
                      a.low > 0 ? 1 : 0);
}

inline Interval operator/(Interval a, Interval b) {
  return b.low > 0 || b.high < 0 ? a * inverse(b) : kWholeLine;
}

/// The least absolute value in it.
inline double least_size(Interval a) { return larger(larger(a.low, -a.high), 0.0); }

inline Interval square(Interval a) {
  const Interval sizes{least_size(a), magnitude(a)};
  return sizes * sizes;
}

inline Interval sqrt(Interval a) {
  return a.low >= 0 ? Interval{larger(below(std::sqrt(a.low)), 0.0), above(std::sqrt(a.high))}
                    : kWholeLine;
}

Interval exp(Interval a);
Interval log(Interval a);
Interval sin(Interval a);
Interval cos(Interval a);
Interval tanh(Interval a);
Interval sigmoid(Interval a);

inline Interval at_least(Interval a, double least) {
  return {larger(a.low, least), larger(a.high, least)};
}

inline bool is_bounded(Interval a) { return std::isfinite(a.high - a.low); }
/// Near its middle.
inline double rough(Interval a) { return a.low / 2 + a.high / 2; }
/// At least the distance of each of its points from `center`.
inline double reach_from(double center, Interval a) { return magnitude(a - Interval(center)); }
inline Interval around(double center, double radius) {
  return Interval(center) + Interval{-radius, radius};
}

}  // namespace kinkbound::proof
