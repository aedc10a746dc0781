#include "proof/graph/sampled_curve.hpp"

#include "proof/activations/value_unit.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

Interval value_at(const Activation& activation, double u) {
  if (!activation.is_piecewise_linear()) {
    return smooth_value_at(activation, u);
  }
  const UnitLine point = unit_value_at(activation, u);
  return {below(point.value - point.error), above(point.value + point.error)};
}

Interval offset_of(Interval value, double slope, double u) {
  const double rise = slope * u;
  const double error = chain_error(2) * (magnitude(value) + std::abs(rise)) + kUnderflow;
  return {value.low - rise - error, value.high - rise + error};
}

SampledCurve::SampledCurve(const Activation& activation, Interval range, int pieces,
                           bool dense_near_zero)
    : pieces_(pieces) {
  constexpr double kBendingReach = 6;
  const auto squeezed = [](double u) { return u / (kBendingReach + std::abs(u)); };
  const double from = squeezed(range.low);
  const double to = squeezed(range.high);
  points_[0] = range.low;
  values_[0] = value_at(activation, range.low);
  for (int i = 1; i <= pieces; ++i) {
    const double place = from + (to - from) * i / pieces;
    const double wanted = dense_near_zero ? kBendingReach * place / (1 - std::abs(place))
                                          : points_[i - 1] + (range.high - range.low) / pieces;
    points_[i] =
        i == pieces ? range.high : std::fmin(std::fmax(wanted, points_[i - 1]), range.high);
    values_[i] = value_at(activation, points_[i]);
    slopes_[i - 1] = inner_slopes(activation, {points_[i - 1], points_[i]});
  }
}

// Between two points, a function whose slope stays from -fall to rise strays beyond its two values
// by at most rise fall / (rise + fall) a step.
Interval SampledCurve::offsets(double slope) const {
  Interval start = offset_of(values_[0], slope, points_[0]);
  Interval offsets = start;
  for (int i = 0; i < pieces_; ++i) {
    const Interval end = offset_of(values_[i + 1], slope, points_[i + 1]);
    const double rise = larger(slopes_[i].high - slope, 0.0);
    const double fall = larger(slope - slopes_[i].low, 0.0);
    const double step = points_[i + 1] - points_[i];
    const double stray =
        above(rise / (rise + fall + kUnderflow) * fall * step * (1 + chain_error(8))) +
        kUnderflow * (1 + step);
    const Interval ends = hull(start, end);
    offsets = hull(offsets, {below(ends.low - stray), above(ends.high + stray)});
    start = end;
  }
  return offsets;
}

// Any slope is sound. These are the mean slopes of the points' convex hull around each place, which
// vary continuously with the range, so that rounding cannot tip a choice.
void SampledCurve::nearest_lines(int side, std::span<const double> shares, Line* lines) const {
  const auto height = [&](int i) { return side == 0 ? -values_[i].low : values_[i].high; };
  const auto slope_between = [&](int from, int to) {
    return (height(to) - height(from)) / (points_[to] - points_[from]);
  };
  std::array<int, kMostPieces + 1> corners{};
  int last = 0;
  Interval slopes = slopes_[0];
  for (int i = 1; i <= pieces_; ++i) {
    slopes = hull(slopes, slopes_[i - 1]);
    if (points_[i] > points_[i - 1]) {
      while (last > 0 &&
             slope_between(corners[last - 1], corners[last]) <= slope_between(corners[last], i)) {
        --last;
      }
      corners[++last] = i;
    }
  }
  const double width = points_[pieces_] - points_[0];
  const double reach = width / (4 * kMostPieces);
  for (const double share : shares) {
    const double place = points_[0] + share * width;
    double rise = 0;
    double run = 0;
    for (int edge = 0; edge < last; ++edge) {
      const double overlap = smaller(points_[corners[edge + 1]], place + reach) -
                             larger(points_[corners[edge]], place - reach);
      if (overlap > 0) {
        rise += overlap * slope_between(corners[edge], corners[edge + 1]);
        run += overlap;
      }
    }
    const double slope =
        std::fmin(std::fmax((side == 0 ? -rise : rise) / run, slopes.low), slopes.high);
    const Interval found = offsets(slope);
    *lines++ = {slope, side == 0 ? found.low : found.high};
  }
}

double SampledCurve::middle_slope() const {
  const double quarter = (points_[pieces_] - points_[0]) / 4;
  double rise = 0;
  for (int i = 0; i < pieces_; ++i) {
    const double overlap = smaller(points_[i + 1], points_[pieces_] - quarter) -
                           larger(points_[i], points_[0] + quarter);
    rise += larger(overlap, 0.0) * (slopes_[i].low + slopes_[i].high) / 2;
  }
  return rise > 0 || rise < 0 ? rise / (2 * quarter) : 0;
}

// For side 1, the offset is the largest of g(u) - curvature * t^2, where g = activation - slope *
// u. The worst t is the least that u allows if the curvature is positive, and else the greatest.
// Over a piece of length h, g exceeds its chord by at most h / 4 times the spread of its slopes.
// The chord of the least t^2 exceeds it by at most h^2 / 4. The greatest t^2 is convex in u, and it
// is also at most reach^2.
SampledCurve::Parabola SampledCurve::nearest_parabola(int side, double slope, double reach,
                                                      Interval rest) const {
  // What a curvature costs in a sum over many units, as a share of curvature * reach^2.
  constexpr double kCostOfRising = 0.25;
  constexpr double kGainOfFalling = 0.08;
  constexpr int kCandidates = 16;
  std::array<double, kMostPieces + 1> heights{};
  std::array<double, kMostPieces + 1> nearest{};
  std::array<double, kMostPieces + 1> farthest{};
  Interval span;
  for (int i = 0; i <= pieces_; ++i) {
    const Interval offset = offset_of(values_[i], slope, points_[i]);
    heights[i] = side == 0 ? -offset.low : offset.high;
    const double near = larger(larger(points_[i] - rest.high, rest.low - points_[i]), 0.0);
    const double far = larger(points_[i] - rest.low, rest.high - points_[i]);
    nearest[i] = near * near;
    farthest[i] = far * far;
    span = i == 0 ? offset : hull(span, offset);
  }
  const double square = reach * reach;
  // The curvature is a free choice.
  double curvature = 0;
  double least_cost = kUnproved;
  for (int candidate = -kCandidates; candidate <= kCandidates; ++candidate) {
    const double rise = 2 * (span.high - span.low) * candidate / kCandidates;
    const double trial = rise / square;
    double top = -kUnproved;
    for (int i = 0; i <= pieces_; ++i) {
      top =
          larger(top, heights[i] - trial * (rise > 0 ? nearest[i] : smaller(farthest[i], square)));
    }
    const double cost = top + rise * (rise > 0 ? kCostOfRising : kGainOfFalling);
    if (cost < least_cost && std::isfinite(trial)) {
      least_cost = cost;
      curvature = trial;
    }
  }
  double offset = -kUnproved;
  for (int i = 0; i < pieces_; ++i) {
    const double step = points_[i + 1] - points_[i];
    const double stray = (slopes_[i].high - slopes_[i].low) * step / 4;
    const auto bound = [&](double first_square, double second_square, double sag) {
      const double size = std::abs(heights[i]) + std::abs(heights[i + 1]) + stray +
                          std::abs(curvature) * (first_square + second_square + sag);
      return larger(heights[i] - curvature * first_square,
                    heights[i + 1] - curvature * second_square) +
             stray + curvature * sag + chain_error(8) * size +
             kUnderflow * (1 + std::abs(curvature));
    };
    offset = larger(offset, curvature >= 0 ? bound(nearest[i], nearest[i + 1], step * step / 4)
                                           : smaller(bound(farthest[i], farthest[i + 1], 0),
                                                     bound(square, square, 0)));
  }
  return side == 0 ? Parabola{-curvature, -above(offset)} : Parabola{curvature, above(offset)};
}

}  // namespace kinkbound::proof
