#include "paper/fit/bend.hpp"

#include <cmath>

#include "base/require.hpp"
#include "proof/activations/smooth.hpp"

namespace kinkbound::fitting {
namespace {

constexpr double kSteepestActivation = 1e100;

proof::Interval all_slopes(const Activation& activation) {
  if (!activation.is_piecewise_linear()) {
    return proof::slope_range(activation, {-HUGE_VAL, HUGE_VAL});
  }
  const auto [least, greatest] = std::ranges::minmax(activation.slopes());
  return {least, greatest};
}

/// In proportion to the mean curvature over normal inputs, which is what a unit adds to a line.
double turning(const Activation& activation, double center, double spread) {
  double sum = 0;
  for (int k = 0; k < 16; ++k) {
    const double v = (k + 0.5) / 4;
    const double turn =
        activation.slope(center + spread * v) - activation.slope(center - spread * v);
    sum += turn * v * std::exp(-v * v / 2);
  }
  return std::abs(sum);
}

/// The center and the spread at which the activation turns most. Spreads near its own scale win
/// ties.
std::pair<double, double> sharpest_turn(const Activation& activation) {
  constexpr int kHalfOctaves = 12;
  constexpr double kClearGain = 1.01;
  std::vector<double> centers = activation.breakpoints();
  const double scale = centers.size() > 1 ? centers.back() - centers.front() : 1;
  for (int k = -32; k <= 32 && !activation.is_piecewise_linear(); ++k) {
    centers.push_back(k / 8.0);
  }
  std::pair best(0.0, 1.0);
  double most = 0;
  for (int k = 0; k <= 2 * kHalfOctaves; ++k) {
    const double spread = scale * std::exp2(k % 2 == 0 ? k / 4.0 : -(k + 1) / 4.0);
    const double to_beat = most * kClearGain;
    for (const double center : centers) {
      if (const double turn = turning(activation, center, spread); turn > std::max(most, to_beat)) {
        most = turn;
        best = {center, spread};
      }
    }
  }
  return best;
}

}  // namespace

bool has_one_kink(const Activation& activation) {
  return activation.breakpoints().size() == 1 && activation.slopes()[0] != activation.slopes()[1];
}

void require_bounded_slope(const Activation& activation) {
  require(proof::steepest_slope(activation) <= kSteepestActivation,
          "the activation {} has no finite bound on its slope, so no network of it can be trained "
          "flat: use one such as relu, tanh or gelu",
          activation.name());
}

Bend::Bend(const Activation& activation, Penalty penalty) {
  require_bounded_slope(activation);
  const proof::Interval range = all_slopes(activation);
  middle = penalty == Penalty::certified ? (range.low + range.high) / 2 : 0;
  reach = std::max(range.high - middle, middle - range.low);
  if (has_one_kink(activation)) {
    const double left = activation.slopes()[0] - middle;
    const double right = activation.slopes()[1] - middle;
    if (penalty == Penalty::certified || std::abs(right) >= std::abs(left)) {
      center = activation.breakpoints()[0];
      reach = right;
      left_slope = static_cast<float>(left / right);
      return;
    }
  }
  std::tie(center, spread) = sharpest_turn(activation);
  const auto bend = [&, at_center = activation(center)](double v) {
    const double rise = (activation(center + spread * v) - at_center) / spread;
    return reach == 0 ? 0 : (rise - middle * v) / reach;
  };
  for (int piece = 0; piece < kPieces; ++piece) {
    const double from = (piece - kPieces / 2.0) / kPiecesPerUnit;
    const double slope = (bend(from + 1.0 / kPiecesPerUnit) - bend(from)) * kPiecesPerUnit;
    require(std::abs(slope) <= 2, "the activation {} is beyond what float64 resolves: rescale it",
            activation.name());
    slopes.push_back(static_cast<float>(slope));
    intercepts.push_back(static_cast<float>(bend(from) - slope * from));
  }
}

}  // namespace kinkbound::fitting
