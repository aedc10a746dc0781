// Error bounds are a priori, for round-to-nearest, in units of u = 2^-53. They hold with or without
// fused multiply-adds, and no function of libm is used.
#include "proof/activations/smooth.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "base/simd.hpp"
#include "proof/activations/elementary.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

// Arguments are cut off where the exponential in the derivative is about e^-600. From there on, a
// derivative is within 1e-254 of its limit. kTailError covers that, and any underflow.
constexpr double kLargestDecay = 600;
constexpr double kLargestGeluArgument = 35;
constexpr double kLargestGeluTanhArgument = 20;
constexpr double kTailError = 1e-250;

constexpr double kNormalPeak = std::numbers::sqrt2 * std::numbers::inv_sqrtpi / 2;

/// e^-t for 0 <= t <= 700, within 64 u relatively.
///
/// e^-t = 2^-k e^r with |r| < 0.35. The first part of ln 2 has 32 bits, so its multiple is exact
/// and r is within u. The Taylor series is cut after r^13, which costs under u. Horner's rule with
/// rounded coefficients costs at most 27 u e^|r|, which is under 55 u e^r.
[[gnu::always_inline]] inline double decay(double t) {
  constexpr double kLn2Head = 0x1.62e42feep-1;
  constexpr double kLn2Rest = 0x1.a39ef35793c76p-33;
  static constexpr auto kTaylor = [] {
    std::array<double, 14> highest_first{};
    double factorial = 1;
    for (size_t n = 0; n < highest_first.size(); ++n) {
      highest_first[highest_first.size() - 1 - n] = 1 / factorial;
      factorial *= static_cast<double>(n + 1);
    }
    return highest_first;
  }();
  const int k = (static_cast<int>(2 * std::numbers::log2e * t) + 1) / 2;
  const double r = (k * kLn2Head - t) + k * kLn2Rest;
  double sum = 0;
#pragma GCC unroll 14
  for (const double coefficient : kTaylor) {
    sum = sum * r + coefficient;
  }
  return sum * std::bit_cast<double>(static_cast<std::uint64_t>(1023 - k) << 52);
}

/// Encloses a sum that was computed as `value`, from terms whose sizes add up to `size`. Each term
/// may be off by (400 + 24 t) u relatively; the rest of the allowance pays for the rounding here.
/// The part in t is for an exponential e^-t whose argument was itself rounded.
Interval with_error(double value, double size, double t = 0) {
  const double error = (512 + 32 * t) * 0x1p-53 * size + kTailError;
  return {value - error, value + error};
}

Interval cut_to(Interval range, double least, double greatest) {
  return {larger(range.low, least), smaller(range.high, greatest)};
}

/// 1 - range, for a range inside [-1, 1]: each of the two roundings of an end is at most 2 u.
Interval one_minus(Interval range) { return {1 - range.high - 0x1p-50, 1 - range.low + 0x1p-50}; }

/// The slope of the sigmoid at distance a from 0. Under 140 u.
Interval sigmoid_slope_at(double a) {
  const double e = decay(smaller(a, kLargestDecay));
  const double value = e / ((1 + e) * (1 + e));
  return with_error(value, value);
}

/// The sigmoid's slope is even, and falls with |z|.
Interval sigmoid_slopes(Interval z) {
  const double nearest = larger(larger(z.low, -z.high), 0.0);
  const double farthest = larger(-z.low, z.high);
  return cut_to({sigmoid_slope_at(farthest).low, sigmoid_slope_at(nearest).high}, 0, 0.25);
}

/// gain * sigmoid(gain * z) - (gain - 1), and its slope. Under 300 u.
KINKBOUND_VECTORISED void scaled_sigmoids(double gain, const double* __restrict z, Index count,
                                          double* __restrict values, double* __restrict slopes) {
  for (Index k = 0; k < count; ++k) {
    const double size = gain * std::abs(z[k]);
    const double e = decay(size < kLargestDecay ? size : kLargestDecay);
    const double share = gain / (1 + e);
    values[k] = (z[k] < 0 ? e : 1) * share - (gain - 1);
    slopes[k] = e * share * share;
  }
}

/// The sigmoid itself, which is the slope of softplus. Under 100 u.
Interval softplus_slope_at(double z) {
  const double e = decay(smaller(std::abs(z), kLargestDecay));
  const double value = (z < 0 ? e : 1) / (1 + e);
  return with_error(value, value);
}

Interval elu_slopes(double alpha, Interval z) {
  const Interval right = {1, 1};
  if (z.low > 0) {
    return right;
  }
  const auto at = [alpha](double point) {
    const double value = alpha * decay(std::clamp(-point, 0.0, kLargestDecay));
    return with_error(value, std::abs(value));
  };
  const Interval left =
      cut_to(hull(at(z.low), at(z.high)), smaller(alpha, 0.0), larger(alpha, 0.0));
  return z.high > 0 ? hull(left, right) : left;
}

/// The slope 1 / (1 + |z|)^2 is even, and falls with |z|. Under 5 u.
Interval softsign_slopes(Interval z) {
  const auto at = [](double a) {
    const double value = 1 / (1 + a) / (1 + a);
    return with_error(value, value);
  };
  return cut_to({at(larger(-z.low, z.high)).low, at(larger(larger(z.low, -z.high), 0.0)).high}, 0,
                1);
}

/// The slope of z * sigmoid(w(z)) at z = -a, for odd w, from t = w(a) and growth = a w'(a), each
/// within 12 u. Then e is within (64 + 12 t) u, and either term within (150 + 24 t) u.
Interval sigmoid_gate_slope(double t, double growth) {
  const double e = decay(t);
  const double gate = e / (1 + e);
  const double pull = gate * growth / (1 + e);
  return with_error(gate - pull, gate + pull, t);
}

Interval silu_left_slope(double a) {
  a = smaller(a, kLargestDecay);
  return sigmoid_gate_slope(a, a);
}

Interval gelu_tanh_left_slope(double a) {
  a = smaller(a, kLargestGeluTanhArgument);
  const double linear = 4 * kNormalPeak * a;
  const double cubic = 0.044715 * a * a;
  return sigmoid_gate_slope(linear * (1 + cubic), linear * (1 + 3 * cubic));
}

/// (Phi(a) - 1/2) / phi(a) = a + a^3 / 3 + a^5 / (3 * 5) + ..., for 0 <= a <= 4, within 250 u.
///
/// Term n is within 4 n u, and each sum adds u. The terms are negligible by n = 45. By then each is
/// under half of the one before, so those left out add up to less than the last one taken.
double normal_series(double a) {
  static constexpr auto kOddInverses = [] {
    std::array<double, 48> inverses{};
    for (size_t n = 0; n < inverses.size(); ++n) {
      inverses[n] = 1 / static_cast<double>(2 * n + 3);
    }
    return inverses;
  }();
  const double square = a * a;
  double term = a;
  double sum = a;
  for (const double inverse : kOddInverses) {
    term *= square * inverse;
    sum += term;
    if (term <= 0x1p-54 * sum) {
      break;
    }
  }
  return sum;
}

/// Phi(-a) / phi(a) = 1 / (a + 1 / (a + 2 / (a + 3 / ...))) lies between any two consecutive
/// convergents. These two are each within 130 u, as their recurrence has only positive terms.
Interval mills_ratio(double a) {
  std::array<double, 2> top = {0, 1};
  std::array<double, 2> bottom = {1, a};
  for (int n = 1; n < 32; ++n) {
    top = {top[1], a * top[1] + n * top[0]};
    bottom = {bottom[1], a * bottom[1] + n * bottom[0]};
  }
  return {top[1] / bottom[1], top[0] / bottom[0]};
}

/// Phi(-a) - a phi(a). The density is within (68 + t) u.
Interval gelu_left_slope(double a) {
  a = smaller(a, kLargestGeluArgument);
  const double t = a * a / 2;
  const double density = kNormalPeak * decay(t);
  if (a <= 4) {
    const double fall = density * (normal_series(a) + a);
    return with_error(0.5 - fall, 0.5 + fall, t);
  }
  const Interval ratio = mills_ratio(a);
  const double size = density * (ratio.high + a);
  return {with_error(density * (ratio.low - a), size, t).low,
          with_error(density * (ratio.high - a), size, t).high};
}

// The second derivative of each gated activation is even, and changes sign once for z > 0:
//   GELU                 phi(z) (2 - z^2)
//   z * sigmoid(w(z))    sigmoid'(w) w'^2 ((2 w' + z w'') / w'^2 - z tanh(w / 2)),
// where the quotient never rises for SiLU's w and for that of the tanh form, and the product rises.
// These doubles are within 1e-12 of that turn, so between the two the slope moves by under 1e-23.
constexpr double kGeluTurn = std::numbers::sqrt2;
constexpr double kSiluTurn = 2.3993572805154677;
constexpr double kGeluTanhTurn = 1.4185040087908283;

/// For f(z) = z g(z) with g(z) + g(-z) = 1, so that f'(z) = 1 - f'(-z). `LeftSlope(a)` encloses
/// f'(-a). The slope is least at -turn, greatest at turn, and monotone between and beyond them.
template <Interval (*LeftSlope)(double)>
Interval gated_slopes(Interval z, double turn) {
  static const Interval least = LeftSlope(turn);
  const auto at = [](double point) {
    const Interval left = LeftSlope(std::abs(point));
    return point > 0 ? one_minus(left) : left;
  };
  const bool has_least = z.low <= -turn && -turn <= z.high;
  const bool has_greatest = z.low <= turn && turn <= z.high;
  if (has_least && has_greatest) {
    return hull(least, one_minus(least));
  }
  const Interval ends = hull(at(z.low), at(z.high));
  return {has_least ? least.low : ends.low, has_greatest ? one_minus(least).high : ends.high};
}

/// log(1 + e^-a) = 2 atanh(t) for t = e^-a / (2 + e^-a), which is at most 1 / 3. The terms left out
/// add up to under u of the first, and the rest is within 200 u.
Interval softplus_left_value(double a) {
  const double e = decay(smaller(a, kLargestDecay));
  const double t = e / (2 + e);
  double sum = 0;
  for (int power = 37; power > 0; power -= 2) {
    sum = sum * t * t + 2.0 / power;
  }
  return with_error(t * sum, t * sum);
}

/// a Phi(-a), with the errors of `gelu_left_slope`.
Interval gelu_left_size(double a) {
  a = smaller(a, kLargestGeluArgument);
  const double t = a * a / 2;
  const double density = kNormalPeak * decay(t);
  if (a <= 4) {
    const double fall = density * normal_series(a);
    return with_error(a * (0.5 - fall), a * (0.5 + fall), t);
  }
  const Interval ratio = mills_ratio(a);
  const double size = a * density * ratio.high;
  return {with_error(a * density * ratio.low, size, t).low, with_error(size, size, t).high};
}

/// a sigmoid(-t), where t is within 12 u.
Interval sigmoid_gate_size(double a, double t) {
  const double e = decay(t);
  const double size = a * e / (1 + e);
  return with_error(size, size, t);
}

/// The value of softplus or of a gated activation at -a. At a, it is a more.
Interval left_value(Activation::Kind kind, double a) {
  if (kind == Activation::Kind::softplus) {
    return softplus_left_value(a);
  }
  Interval size{};
  if (kind == Activation::Kind::gelu) {
    size = gelu_left_size(a);
  } else if (kind == Activation::Kind::silu) {
    size = sigmoid_gate_size(smaller(a, kLargestDecay), smaller(a, kLargestDecay));
  } else {
    a = smaller(a, kLargestGeluTanhArgument);
    size = sigmoid_gate_size(a, 4 * kNormalPeak * a * (1 + 0.044715 * a * a));
  }
  return {-size.high, -size.low};
}

/// s (constant - 6 s) for s in `slopes`, which are not negative.
Interval logistic_third_derivative(Interval slopes, double constant) {
  const auto at = [&](double slope) {
    const double value = slope * (constant - 6 * slope);
    return with_error(value, slope * (constant + 6 * slope));
  };
  const double vertex = std::clamp(constant / 12, slopes.low, slopes.high);
  return hull(hull(at(slopes.low), at(slopes.high)), at(vertex));
}

}  // namespace

Interval smooth_value_at(const Activation& smooth, double z) {
  if (smooth.is_elementary()) {
    return elementary_derivative(smooth, 0, Interval(z));
  }
  constexpr double kLargest = std::numeric_limits<double>::max();
  switch (smooth.kind()) {
    case Activation::Kind::tanh: {
      const double e = decay(smaller(2 * std::abs(z), kLargestDecay));
      return with_error(std::copysign((1 - e) / (1 + e), z), 1);
    }
    case Activation::Kind::sigmoid:
      return softplus_slope_at(z);
    case Activation::Kind::elu: {
      const double alpha = smooth.parameter();
      return z > 0 ? Interval{smaller(z, kLargest), z}
                   : with_error(alpha * (decay(smaller(-z, kLargestDecay)) - 1), std::abs(alpha));
    }
    case Activation::Kind::softsign: {
      const double size = smaller(std::abs(z), 0x1p60);
      return with_error(std::copysign(size / (1 + size), z), 1);
    }
    case Activation::Kind::softplus:
    case Activation::Kind::gelu:
    case Activation::Kind::gelu_tanh:
    case Activation::Kind::silu: {
      const Interval left = left_value(smooth.kind(), std::abs(z));
      return z > 0 ? Interval{below(left.low + z), above(left.high + z)} : left;
    }
    default:
      break;
  }
  throw std::logic_error("smooth_value_at needs a smooth activation");
}

// Each of them rises, or falls to one least value and then rises.
Interval smooth_value_range(const Activation& smooth, Interval z) {
  if (smooth.is_elementary()) {
    return elementary_derivative(smooth, 0, z);
  }
  const Interval ends = hull(smooth_value_at(smooth, z.low), smooth_value_at(smooth, z.high));
  const auto with_dip = [&](Interval place, double least) {
    const bool meets = z.low <= place.high && z.high >= place.low;
    return Interval{meets ? smaller(ends.low, least) : ends.low, ends.high};
  };
  switch (smooth.kind()) {
    case Activation::Kind::gelu:
    case Activation::Kind::gelu_tanh:
      return with_dip({-0.76, -0.74}, -0.1701);
    case Activation::Kind::silu:
      return with_dip({-1.29, -1.27}, -0.2785);
    case Activation::Kind::elu:
      return with_dip({0, 0}, 0);
    default:
      return ends;
  }
}

// The constants are the largest sizes, rounded up: 0.0963 for softplus, 0.779 for GELU, 0.781 for
// its tanh form, and 0.309 for SiLU.
Interval third_derivative_range(const Activation& smooth, Interval z, Interval slopes) {
  if (smooth.is_elementary()) {
    return elementary_derivative(smooth, 3, z);
  }
  switch (smooth.kind()) {
    case Activation::Kind::tanh:
      return logistic_third_derivative(slopes, 4);
    case Activation::Kind::sigmoid:
      return logistic_third_derivative(slopes, 1);
    case Activation::Kind::softplus:
      return {-0.1, 0.1};
    case Activation::Kind::gelu:
    case Activation::Kind::gelu_tanh:
      return {-0.82, 0.82};
    case Activation::Kind::silu:
      return {-0.33, 0.33};
    case Activation::Kind::elu:
      return z.high < 0 ? slopes : kWholeLine;
    case Activation::Kind::softsign:
      return z.high < 0 || z.low > 0 ? Interval{0, above(6 * above(slopes.high * slopes.high))}
                                     : kWholeLine;
    default:
      return kWholeLine;
  }
}

Interval slope_range(const Activation& smooth, Interval z) {
  if (smooth.is_elementary()) {
    return elementary_derivative(smooth, 1, z);
  }
  switch (smooth.kind()) {
    case Activation::Kind::tanh: {
      const Interval quarter = sigmoid_slopes({2 * z.low, 2 * z.high});
      return {4 * quarter.low, 4 * quarter.high};
    }
    case Activation::Kind::sigmoid:
      return sigmoid_slopes(z);
    case Activation::Kind::softplus:
      return cut_to({softplus_slope_at(z.low).low, softplus_slope_at(z.high).high}, 0, 1);
    case Activation::Kind::elu:
      return elu_slopes(smooth.parameter(), z);
    case Activation::Kind::softsign:
      return softsign_slopes(z);
    case Activation::Kind::gelu:
      return gated_slopes<gelu_left_slope>(z, kGeluTurn);
    case Activation::Kind::gelu_tanh:
      return gated_slopes<gelu_tanh_left_slope>(z, kGeluTanhTurn);
    case Activation::Kind::silu:
      return gated_slopes<silu_left_slope>(z, kSiluTurn);
    default:
      break;
  }
  throw std::logic_error("slope_range needs a smooth activation");
}

Interval power_of_e(double z) {
  constexpr double kLargestPower = 700;
  if (!(std::abs(z) < kLargestPower)) {
    return {z > 0 ? 1e300 : 0, z < 0 ? 1e-300 : kUnproved};
  }
  const double power = z > 0 ? 1 / decay(z) : decay(-z);
  return {power * (1 - 0x1p-46), power * (1 + 0x1p-46)};
}

std::vector<double> slope_turns(const Activation& smooth) {
  if (smooth.kind() >= Activation::Kind::square) {
    throw std::logic_error("slope_turns needs an activation whose slope is bounded and settles");
  }
  switch (smooth.kind()) {
    case Activation::Kind::gelu:
      return {-kGeluTurn, kGeluTurn};
    case Activation::Kind::gelu_tanh:
      return {-kGeluTanhTurn, kGeluTanhTurn};
    case Activation::Kind::silu:
      return {-kSiluTurn, kSiluTurn};
    case Activation::Kind::softplus:
      return {};
    default:
      return {0};
  }
}

bool is_logistic(const Activation& activation) {
  return activation.kind() == Activation::Kind::tanh ||
         activation.kind() == Activation::Kind::sigmoid;
}

void logistic_at(const Activation& logistic, const double* z, Index count, double* values,
                 double* slopes) {
  scaled_sigmoids(logistic.kind() == Activation::Kind::tanh ? 2 : 1, z, count, values, slopes);
}

double steepest_slope(const Activation& activation) {
  if (activation.is_piecewise_linear()) {
    const auto [least, greatest] = std::ranges::minmax(activation.slopes());
    return larger(-least, greatest);
  }
  const Interval range = slope_range(activation, {-kUnproved, kUnproved});
  return larger(-range.low, range.high);
}

}  // namespace kinkbound::proof
