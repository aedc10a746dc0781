#include "proof/activations/elementary.hpp"

#include <stdexcept>

#include "proof/arithmetic/interval_arithmetic.hpp"

namespace kinkbound::proof {
namespace {

/// Of z^power, from its value. All factors grow or shrink together, so nothing is lost.
Interval derivative_of_power(Interval value, double power, int order, Interval z) {
  for (int k = 0; k < order; ++k) {
    value = (power - k) * value / z;
  }
  return value;
}

Interval wave_derivative(int quarters, Interval z) {
  const Interval value = quarters % 2 == 0 ? sin(z) : cos(z);
  return quarters % 4 < 2 ? value : -value;
}

}  // namespace

Interval elementary_derivative(const Activation& function, int order, Interval z) {
  using Kind = Activation::Kind;
  switch (function.kind()) {
    case Kind::square:
      return order == 0 ? square(z) : order == 1 ? 2 * z : Interval(order == 2 ? 2 : 0);
    case Kind::sqrt:
      return order == 0 ? sqrt(z) : derivative_of_power(0.5 * inverse(sqrt(z)), -0.5, order - 1, z);
    case Kind::rsqrt:
      return derivative_of_power(inverse(sqrt(z)), -0.5, order, z);
    case Kind::reciprocal:
      return derivative_of_power(inverse(z), -1, order, z);
    case Kind::exp:
      return exp(z);
    case Kind::log:
      return order == 0 || !(z.low > 0) ? log(z)
                                        : derivative_of_power(inverse(z), -1, order - 1, z);
    case Kind::sin:
      return wave_derivative(order, z);
    case Kind::cos:
      return wave_derivative(order + 1, z);
    default:
      throw std::logic_error("elementary_derivative needs an elementary function");
  }
}

// The function leaves its tangent at the middle by f'' (u - middle)^2 / 2, and its chord by
// -f'' (u - low) (high - u) / 2. Each side takes the line that is nearest at the middle.
UnitBounds elementary_bounds(const Activation& function, Interval range) {
  const auto at = [&](int order, double u) {
    return elementary_derivative(function, order, Interval(u));
  };
  const Interval values = elementary_derivative(function, 0, range);
  UnitBounds bounds{
      range, elementary_derivative(function, 1, range), {0, values.low}, {0, values.high}};
  if (!is_bounded(range) || !is_bounded(bounds.slopes) || range.low == range.high) {
    return bounds;
  }
  const double middle = rough(range);
  const Interval stray = hull(elementary_derivative(function, 2, range), {0, 0}) *
                         (0.5 * square(Interval(reach_from(middle, range))));
  const auto offer = [&](double slope, Interval offsets) {
    if (slope * middle + offsets.low > bounds.lower.slope * middle + bounds.lower.offset) {
      bounds.lower = {slope, offsets.low};
    }
    if (slope * middle + offsets.high < bounds.upper.slope * middle + bounds.upper.offset) {
      bounds.upper = {slope, offsets.high};
    }
  };
  const auto offset = [&](double slope, double u) { return at(0, u) - slope * Interval(u); };
  const double tangent = rough(at(1, middle));
  offer(tangent, offset(tangent, middle) + stray +
                     (at(1, middle) - Interval(tangent)) * (range - Interval(middle)));
  const double chord =
      (rough(at(0, range.high)) - rough(at(0, range.low))) / (range.high - range.low);
  if (std::isfinite(chord)) {
    offer(chord, hull(offset(chord, range.low), offset(chord, range.high)) - stray);
  }
  return bounds;
}

}  // namespace kinkbound::proof
