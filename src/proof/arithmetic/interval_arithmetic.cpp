// As in smooth.cpp, no function of libm is used, and errors are in units of u = 2^-53.
#include "proof/arithmetic/interval_arithmetic.hpp"

#include <numbers>

#include "proof/activations/smooth.hpp"

namespace kinkbound::proof {
namespace {

/// z = m 2^e with m near 1, and log m = 2 atanh(t) for |t| < 0.18. The series is cut under u, and
/// all roundings add up to less than 8 u (1 + |e|).
Interval log_at(double z) {
  if (std::isinf(z)) {
    return {700, kUnproved};
  }
  int exponent = 0;
  double mantissa = std::frexp(z, &exponent);
  if (mantissa < 0.7) {
    mantissa *= 2;
    --exponent;
  }
  const double t = (mantissa - 1) / (mantissa + 1);
  double sum = 0;
  for (int power = 23; power > 0; power -= 2) {
    sum = sum * t * t + 2.0 / power;
  }
  return around(t * sum + exponent * std::numbers::ln2, 0x1p-48 * (1 + std::abs(exponent)));
}

constexpr double kQuarterTurn = std::numbers::pi / 2;
constexpr double kLargestAngle = 1e9;

/// sin(z + quarters pi / 2). Taking off quarter turns errs by under 3 u |z|, and leaves |r| < 0.8.
/// There the series are cut under u, and their rounding is under 8 u.
Interval wave_at(double z, int quarters) {
  const double turns = std::round(z / kQuarterTurn);
  const double r = z - turns * kQuarterTurn;
  const auto quarter = (static_cast<long>(turns) + quarters) & 3;
  const bool odd = quarter % 2 == 0;
  double sum = 1;
  for (int n = odd ? 19 : 18; n > 1; n -= 2) {
    sum = 1 - sum * r * r / (n * (n - 1));
  }
  return around((quarter < 2 ? 1 : -1) * (odd ? r : 1) * sum, 0x1p-48 * (1 + std::abs(z)));
}

Interval wave(Interval a, int quarters) {
  if (!(magnitude(a) < kLargestAngle)) {
    return {-1, 1};
  }
  // Whether the angle may be `quarter` quarter turns, and any number of whole ones.
  const auto passes = [&](int quarter) {
    const auto turns = [&](double z) { return (z / kQuarterTurn + (quarters - quarter)) / 4; };
    const double room = 0x1p-48 * (1 + magnitude(a));
    return std::ceil(turns(a.low) - room) <= turns(a.high) + room;
  };
  const Interval ends = hull(wave_at(a.low, quarters), wave_at(a.high, quarters));
  return {passes(3) ? -1 : larger(ends.low, -1.0), passes(1) ? 1 : smaller(ends.high, 1.0)};
}

}  // namespace

Interval exp(Interval a) { return {power_of_e(a.low).low, power_of_e(a.high).high}; }
Interval log(Interval a) {
  return a.low > 0 ? Interval{log_at(a.low).low, log_at(a.high).high} : kWholeLine;
}
Interval sin(Interval a) { return wave(a, 0); }
Interval cos(Interval a) { return wave(a, 1); }

Interval tanh(Interval a) {
  static const Activation activation = Activation::named("tanh");
  return intersection(smooth_value_range(activation, a), {-1, 1});
}

Interval sigmoid(Interval a) {
  static const Activation activation = Activation::named("sigmoid");
  return intersection(smooth_value_range(activation, a), {0, 1});
}

}  // namespace kinkbound::proof
