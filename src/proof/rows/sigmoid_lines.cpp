#include "proof/rows/sigmoid_lines.hpp"

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

constexpr int kTangentHalvings = 8;

/// At least activation(u) - slope * u.
double offset_above(const Activation& activation, double slope, double u) {
  return above(smooth_value_at(activation, u).high - below(slope * u));
}

/// The point nearest to the range's middle whose tangent clears the lower end, or else its top.
double tangent_point(const Activation& activation, Interval range) {
  const double start = activation(range.low);
  const auto clears = [&](double u) {
    return activation(u) - activation.slope(u) * (u - range.low) >= start;
  };
  double from = larger(range.low / 2 + range.high / 2, 0.0);
  if (range.low >= 0 || clears(from)) {
    return from;
  }
  // The tangent at -low always clears it.
  double to = larger(from, smaller(range.high, -range.low));
  for (int halving = 0; halving < kTangentHalvings; ++halving) {
    const double middle = from / 2 + to / 2;
    (clears(middle) ? to : from) = middle;
  }
  return to;
}

// Any slope will do. On the convex part the offset is largest at an end. On the concave part the
// activation is under its tangent at any point of that part.
Line line_above(const Activation& activation, Interval range) {
  const auto [low, high] = range;
  const double point = high > 0 ? larger(tangent_point(activation, range), 0.0) : high;
  const double chord = (activation(high) - activation(low)) / (high - low);
  const double slope = point < high ? activation.slope(point) : std::fmin(std::fmax(chord, 0), 1);
  double offset = offset_above(activation, slope, point);
  if (high > 0) {
    const Interval slopes = slope_range(activation, {point, point});
    const double right = larger(slopes.high - slope, 0.0) * std::abs(high - point);
    const double left = larger(slope - slopes.low, 0.0) * std::abs(point - larger(low, 0.0));
    offset = above(offset + above(larger(left, right) * (1 + chain_error(3))));
  }
  return {slope, larger(offset, offset_above(activation, slope, low))};
}

}  // namespace

bool is_sigmoidal(const Activation& activation) {
  using Kind = Activation::Kind;
  const Kind kind = activation.kind();
  return kind == Kind::tanh || kind == Kind::sigmoid || kind == Kind::softsign;
}

std::pair<Line, Line> sigmoid_lines(const Activation& activation, Interval range) {
  // activation(u) + activation(-u).
  const double sum = activation.kind() == Activation::Kind::sigmoid ? 1 : 0;
  const Line mirrored = line_above(activation, {-range.high, -range.low});
  return {{mirrored.slope, below(sum - mirrored.offset)}, line_above(activation, range)};
}

}  // namespace kinkbound::proof
