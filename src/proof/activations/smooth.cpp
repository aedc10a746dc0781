#include "proof/activations/smooth.hpp"

#include <algorithm>
#include <cmath>

#include "base/simd.hpp"
#include "proof/activations/elementary.hpp"
#include "proof/activations/rules.hpp"
#include "proof/activations/series.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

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

}  // namespace

Interval smooth_value_at(const Activation& smooth, double z) {
  return smooth.is_elementary() ? elementary_derivative(smooth, 0, Interval(z))
                                : rule_of(smooth).value_at(z, smooth.parameter());
}

Interval smooth_value_range(const Activation& smooth, Interval z) {
  if (smooth.is_elementary()) {
    return elementary_derivative(smooth, 0, z);
  }
  const Interval ends = hull(smooth_value_at(smooth, z.low), smooth_value_at(smooth, z.high));
  const std::optional<SmoothRule::Dip>& dip = rule_of(smooth).dip;
  const bool dips = dip && z.low <= dip->to && z.high >= dip->from;
  return {dips ? smaller(ends.low, dip->least) : ends.low, ends.high};
}

Interval third_derivative_range(const Activation& smooth, Interval z, Interval slopes) {
  if (smooth.is_piecewise_linear()) {
    return kWholeLine;
  }
  return smooth.is_elementary() ? elementary_derivative(smooth, 3, z)
                                : rule_of(smooth).third_derivative(z, slopes);
}

Interval slope_range(const Activation& smooth, Interval z) {
  return smooth.is_elementary() ? elementary_derivative(smooth, 1, z)
                                : rule_of(smooth).slopes(z, smooth.parameter());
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
  const std::optional<double> turn = rule_of(smooth).turn;
  if (!turn) {
    return {};
  }
  return *turn == 0 ? std::vector{0.0} : std::vector{-*turn, *turn};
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
