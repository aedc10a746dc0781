// Errors are counted as in series.hpp.
#include "proof/activations/rules.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "proof/activations/series.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

// Arguments are cut off where the exponential in the derivative is about e^-600. From there on, a
// derivative is within 1e-254 of its limit. kTailError covers that, and any underflow.
constexpr double kLargestGeluArgument = 35;
constexpr double kLargestGeluTanhArgument = 20;
constexpr double kTailError = 1e-250;

constexpr double kNormalPeak = std::numbers::sqrt2 * std::numbers::inv_sqrtpi / 2;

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

template <int kThousandths>
Interval third_derivative_under(Interval /*z*/, Interval /*slopes*/) {
  return {-kThousandths / 1000.0, kThousandths / 1000.0};
}

// The sigmoid and tanh.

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

/// Under 100 u.
Interval sigmoid_at(double z) {
  const double e = decay(smaller(std::abs(z), kLargestDecay));
  const double value = (z < 0 ? e : 1) / (1 + e);
  return with_error(value, value);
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

/// (1 + tanh(x)) / 2, which is the sigmoid of 2 x.
void set_half_tanh(BigFloat& gate, BigFloat& x) {
  mpfr_tanh(gate, x, MPFR_RNDN);
  mpfr_add_ui(gate, gate, 1, MPFR_RNDN);
  mpfr_div_2ui(gate, gate, 1, MPFR_RNDN);
}

void set_sigmoid(BigFloat& value, BigFloat& z, double /*parameter*/ = 0) {
  mpfr_div_2ui(value, z, 1, MPFR_RNDN);
  set_half_tanh(value, value);
}

constexpr SmoothRule kSigmoidRule{
    .value_at = [](double z, double) { return sigmoid_at(z); },
    .slopes = [](Interval z, double) { return sigmoid_slopes(z); },
    .third_derivative = [](Interval,
                           Interval slopes) { return logistic_third_derivative(slopes, 1); },
    .precise_value = set_sigmoid,
    .turn = 0};

constexpr SmoothRule kTanhRule{
    .value_at =
        [](double z, double) {
          const double e = decay(smaller(2 * std::abs(z), kLargestDecay));
          return with_error(std::copysign((1 - e) / (1 + e), z), 1);
        },
    .slopes =
        [](Interval z, double) {
          const Interval quarter = sigmoid_slopes({2 * z.low, 2 * z.high});
          return Interval{4 * quarter.low, 4 * quarter.high};
        },
    .third_derivative = [](Interval,
                           Interval slopes) { return logistic_third_derivative(slopes, 4); },
    .precise_value = [](BigFloat& value, BigFloat& z, double) { mpfr_tanh(value, z, MPFR_RNDN); },
    .turn = 0};

// Softsign.

/// The slope 1 / (1 + |z|)^2 is even, and falls with |z|. Under 5 u.
Interval softsign_slopes(Interval z, double /*parameter*/) {
  const auto at = [](double a) {
    const double value = 1 / (1 + a) / (1 + a);
    return with_error(value, value);
  };
  return cut_to({at(larger(-z.low, z.high)).low, at(larger(larger(z.low, -z.high), 0.0)).high}, 0,
                1);
}

constexpr SmoothRule kSoftsignRule{
    .value_at =
        [](double z, double) {
          const double size = smaller(std::abs(z), 0x1p60);
          return with_error(std::copysign(size / (1 + size), z), 1);
        },
    .slopes = softsign_slopes,
    .third_derivative =
        [](Interval z, Interval slopes) {
          return z.high < 0 || z.low > 0 ? Interval{0, above(6 * above(slopes.high * slopes.high))}
                                         : kWholeLine;
        },
    .precise_value =
        [](BigFloat& value, BigFloat& z, double) {
          mpfr_abs(value, z, MPFR_RNDN);
          mpfr_add_ui(value, value, 1, MPFR_RNDN);
          mpfr_div(value, z, value, MPFR_RNDN);
        },
    .turn = 0};

// ELU.

Interval elu_slopes(Interval z, double alpha) {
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

constexpr SmoothRule kEluRule{
    .value_at =
        [](double z, double alpha) {
          return z > 0
                     ? Interval{smaller(z, std::numeric_limits<double>::max()), z}
                     : with_error(alpha * (decay(smaller(-z, kLargestDecay)) - 1), std::abs(alpha));
        },
    .slopes = elu_slopes,
    .third_derivative = [](Interval z,
                           Interval slopes) { return z.high < 0 ? slopes : kWholeLine; },
    .precise_value =
        [](BigFloat& value, BigFloat& z, double alpha) {
          if (mpfr_sgn(z) > 0) {
            mpfr_set(value, z, MPFR_RNDN);
          } else {
            mpfr_expm1(value, z, MPFR_RNDN);
            mpfr_mul_d(value, value, alpha, MPFR_RNDN);
          }
        },
    .turn = 0,
    .dip = {{0, 0, 0}}};

// Softplus and the gated activations. The largest sizes of their third derivatives are 0.0963 for
// softplus, 0.779 for GELU, 0.781 for its tanh form, and 0.309 for SiLU.

/// `LeftValue(a)` encloses the value at -a. At a, it is a more.
template <Interval (*LeftValue)(double)>
Interval gated_value(double z, double /*parameter*/) {
  const Interval left = LeftValue(std::abs(z));
  return z > 0 ? Interval{below(left.low + z), above(left.high + z)} : left;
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

constexpr SmoothRule kSoftplusRule{
    .value_at = gated_value<softplus_left_value>,
    .slopes =
        [](Interval z, double) {
          return cut_to({sigmoid_at(z.low).low, sigmoid_at(z.high).high}, 0, 1);
        },
    .third_derivative = third_derivative_under<100>,
    .precise_value =
        [](BigFloat& value, BigFloat& z, double) {
          mpfr_setsign(value, z, 1, MPFR_RNDN);
          mpfr_exp(value, value, MPFR_RNDN);
          mpfr_log1p(value, value, MPFR_RNDN);
          if (mpfr_sgn(z) > 0) {
            mpfr_add(value, value, z, MPFR_RNDN);
          }
        }};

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

/// The slope of z * sigmoid(w(z)) at z = -a, for odd w, from t = w(a) and growth = a w'(a), each
/// within 12 u. Then e is within (64 + 12 t) u, and either term within (150 + 24 t) u.
Interval sigmoid_gate_slope(double t, double growth) {
  const double e = decay(t);
  const double gate = e / (1 + e);
  const double pull = gate * growth / (1 + e);
  return with_error(gate - pull, gate + pull, t);
}

/// -a sigmoid(-t), where t is within 12 u.
Interval sigmoid_gate_value(double a, double t) {
  const double e = decay(t);
  const double size = a * e / (1 + e);
  return with_error(-size, size, t);
}

Interval silu_left_slope(double a) {
  a = smaller(a, kLargestDecay);
  return sigmoid_gate_slope(a, a);
}

Interval silu_left_value(double a) {
  a = smaller(a, kLargestDecay);
  return sigmoid_gate_value(a, a);
}

constexpr SmoothRule kSiluRule{
    .value_at = gated_value<silu_left_value>,
    .slopes = [](Interval z, double) { return gated_slopes<silu_left_slope>(z, kSiluTurn); },
    .third_derivative = third_derivative_under<330>,
    .precise_value =
        [](BigFloat& value, BigFloat& z, double) {
          set_sigmoid(value, z);
          mpfr_mul(value, value, z, MPFR_RNDN);
        },
    .turn = kSiluTurn,
    .dip = {{-1.29, -1.27, -0.2785}}};

Interval gelu_tanh_left_slope(double a) {
  a = smaller(a, kLargestGeluTanhArgument);
  const double linear = 4 * kNormalPeak * a;
  const double cubic = 0.044715 * a * a;
  return sigmoid_gate_slope(linear * (1 + cubic), linear * (1 + 3 * cubic));
}

Interval gelu_tanh_left_value(double a) {
  a = smaller(a, kLargestGeluTanhArgument);
  return sigmoid_gate_value(a, 4 * kNormalPeak * a * (1 + 0.044715 * a * a));
}

void set_gelu_tanh(BigFloat& value, BigFloat& z, double /*parameter*/) {
  BigFloat scale(mpfr_get_prec(value));
  mpfr_const_pi(scale, MPFR_RNDN);
  mpfr_ui_div(scale, 2, scale, MPFR_RNDN);
  mpfr_sqrt(scale, scale, MPFR_RNDN);
  mpfr_pow_ui(value, z, 3, MPFR_RNDN);
  mpfr_mul_ui(value, value, 44715, MPFR_RNDN);
  mpfr_div_ui(value, value, 1000000, MPFR_RNDN);
  mpfr_add(value, value, z, MPFR_RNDN);
  mpfr_mul(value, value, scale, MPFR_RNDN);
  set_half_tanh(value, value);
  mpfr_mul(value, value, z, MPFR_RNDN);
}

constexpr SmoothRule kGeluTanhRule{
    .value_at = gated_value<gelu_tanh_left_value>,
    .slopes = [](Interval z,
                 double) { return gated_slopes<gelu_tanh_left_slope>(z, kGeluTanhTurn); },
    .third_derivative = third_derivative_under<820>,
    .precise_value = set_gelu_tanh,
    .turn = kGeluTanhTurn,
    .dip = {{-0.76, -0.74, -0.1701}}};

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

/// -a Phi(-a), with the errors of `gelu_left_slope`.
Interval gelu_left_value(double a) {
  a = smaller(a, kLargestGeluArgument);
  const double t = a * a / 2;
  const double density = kNormalPeak * decay(t);
  if (a <= 4) {
    const double fall = density * normal_series(a);
    return with_error(-a * (0.5 - fall), a * (0.5 + fall), t);
  }
  const Interval ratio = mills_ratio(a);
  const double size = a * density * ratio.high;
  return {with_error(-size, size, t).low, with_error(-a * density * ratio.low, size, t).high};
}

constexpr SmoothRule kGeluRule{
    .value_at = gated_value<gelu_left_value>,
    .slopes = [](Interval z, double) { return gated_slopes<gelu_left_slope>(z, kGeluTurn); },
    .third_derivative = third_derivative_under<820>,
    .precise_value =
        [](BigFloat& value, BigFloat& z, double) {
          mpfr_sqrt_ui(value, 2, MPFR_RNDN);
          mpfr_div(value, z, value, MPFR_RNDN);
          mpfr_erf(value, value, MPFR_RNDN);
          mpfr_add_ui(value, value, 1, MPFR_RNDN);
          mpfr_div_2ui(value, value, 1, MPFR_RNDN);
          mpfr_mul(value, value, z, MPFR_RNDN);
        },
    .turn = kGeluTurn,
    .dip = {{-0.76, -0.74, -0.1701}}};

}  // namespace

const SmoothRule& rule_of(const Activation& smooth) {
  using Kind = Activation::Kind;
  switch (smooth.kind()) {
    case Kind::tanh:
      return kTanhRule;
    case Kind::sigmoid:
      return kSigmoidRule;
    case Kind::gelu:
      return kGeluRule;
    case Kind::gelu_tanh:
      return kGeluTanhRule;
    case Kind::silu:
      return kSiluRule;
    case Kind::softplus:
      return kSoftplusRule;
    case Kind::elu:
      return kEluRule;
    case Kind::softsign:
      return kSoftsignRule;
    case Kind::piecewise_linear:
    case Kind::square:
    case Kind::sqrt:
    case Kind::rsqrt:
    case Kind::reciprocal:
    case Kind::exp:
    case Kind::log:
    case Kind::sin:
    case Kind::cos:
      break;
  }
  throw std::logic_error("this needs a smooth activation whose slope is bounded and settles");
}

}  // namespace kinkbound::proof
