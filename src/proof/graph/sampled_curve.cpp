#include "proof/graph/sampled_curve.hpp"

#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "proof/activations/value_unit.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

using LaneValues = std::array<double, kLanes>;

// At least sign * (activation(u) - slope * u), for each of the slopes. Between two points, a
// function whose slope stays from -fall to rise strays beyond its two values by at most rise fall /
// (rise + fall) a step.
KINKBOUND_VECTORISED LaneValues farthest_offsets(const double* points, const Interval* values,
                                                 std::span<const Interval> pieces, double sign,
                                                 LaneValues slopes) {
  LaneValues farthest;
  farthest.fill(-kUnproved);
  // It becomes NaN if anything overflows.
  LaneValues lost{};
  const auto height = [&](size_t i) { return sign > 0 ? values[i].high : -values[i].low; };
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::array heights{height(i), height(i + 1)};
    const std::array sizes{magnitude(values[i]), magnitude(values[i + 1])};
    const std::array ends{sign * points[i], sign * points[i + 1]};
    const double step = points[i + 1] - points[i];
    const double least = pieces[i].low;
    const double most = pieces[i].high;
    for (Index lane = 0; lane < kLanes; ++lane) {
      const double slope = slopes[lane];
      const auto offset_at = [&](size_t end) {
        const double line = slope * ends[end];
        return heights[end] - line + (chain_error(2) * (sizes[end] + std::abs(line)) + kUnderflow);
      };
      const double first = offset_at(0);
      const double second = offset_at(1);
      const double rise = most > slope ? most - slope : 0;
      const double fall = slope > least ? slope - least : 0;
      const double stray = rise / (rise + fall + kUnderflow) * fall * step * (1 + chain_error(10)) +
                           kUnderflow * (1 + step);
      const double top = (first > second ? first : second) + stray;
      farthest[lane] = top > farthest[lane] ? top : farthest[lane];
      lost[lane] += 0 * first + 0 * second + 0 * top;
    }
  }
  for (Index lane = 0; lane < kLanes; ++lane) {
    farthest[lane] = above(farthest[lane] + lost[lane]);
  }
  return farthest;
}

/// All points at once. The slope rises up to 0, and falls from there on.
void sample_logistic(const Activation& logistic, std::span<const double> points, Interval* values,
                     Interval* slopes) {
  // The point after the last is 0.
  std::array<double, padded(SampledCurve::kMostPieces + 2)> at{};
  auto value = at;
  auto slope = at;
  const Index count = std::ranges::copy(points, at.begin()).out - at.begin();
  logistic_at(logistic, at.data(), padded(count + 1), value.data(), slope.data());
  for (Index i = 0; i < count; ++i) {
    values[i] = {value[i] - 2 * kLogisticError, value[i] + 2 * kLogisticError};
  }
  for (Index i = 0; i + 1 < count; ++i) {
    const double most = at[i] < 0 && at[i + 1] > 0 ? slope[count] : larger(slope[i], slope[i + 1]);
    slopes[i] = {smaller(slope[i], slope[i + 1]) * (1 - 2 * kLogisticError) - 1e-249,
                 most * (1 + 2 * kLogisticError) + 1e-249};
  }
}

}  // namespace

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
  for (int i = 1; i <= pieces; ++i) {
    const double place = from + (to - from) * i / pieces;
    const double wanted = dense_near_zero ? kBendingReach * place / (1 - std::abs(place))
                                          : points_[i - 1] + (range.high - range.low) / pieces;
    const double rising = wanted > points_[i - 1] ? wanted : points_[i - 1];
    points_[i] = i < pieces ? smaller(rising, range.high) : range.high;
  }
  if (is_logistic(activation) && dense_near_zero) {
    sample_logistic(activation, std::span(points_).first(pieces + 1), values_.data(),
                    slopes_.data());
    return;
  }
  values_[0] = value_at(activation, range.low);
  for (int i = 1; i <= pieces; ++i) {
    values_[i] = value_at(activation, points_[i]);
    slopes_[i - 1] = inner_slopes(activation, {points_[i - 1], points_[i]});
  }
}

Interval SampledCurve::offsets(double slope) const {
  const auto farthest = [&](double sign) {
    return farthest_offsets(points_.data(), values_.data(), std::span(slopes_).first(pieces_), sign,
                            {slope})[0];
  };
  return {-farthest(-1), farthest(1)};
}

// Any slope is sound. These are the mean slopes of the points' convex hull around each place, which
// vary continuously with the range, so that rounding cannot tip a choice.
void SampledCurve::nearest_lines(int side, std::span<const double> shares, Line* lines) const {
  const auto height = [&](int i) { return side == 0 ? -values_[i].low : values_[i].high; };
  // The hull's corners, and the slope of the edge that ends at each.
  std::array<int, kMostPieces + 1> corners{};
  std::array<double, kMostPieces + 1> edges{};
  int last = 0;
  Interval slopes = slopes_[0];
  for (int i = 1; i <= pieces_; ++i) {
    slopes = hull(slopes, slopes_[i - 1]);
    if (points_[i] > points_[i - 1]) {
      const auto slope_from = [&](int from) {
        return (height(i) - height(from)) / (points_[i] - points_[from]);
      };
      double slope = slope_from(corners[last]);
      while (last > 0 && edges[last] <= slope) {
        slope = slope_from(corners[--last]);
      }
      corners[++last] = i;
      edges[last] = slope;
    }
  }
  const double width = points_[pieces_] - points_[0];
  const double reach = width / (4 * kMostPieces);
  const double sign = side == 0 ? -1 : 1;
  int first_edge = 0;
  const auto slope_near = [&](double share) {
    const double place = points_[0] + share * width;
    while (first_edge + 1 < last && points_[corners[first_edge + 1]] <= place - reach) {
      ++first_edge;
    }
    double rise = 0;
    double run = 0;
    for (int edge = first_edge; edge < last && points_[corners[edge]] < place + reach; ++edge) {
      const double overlap = smaller(points_[corners[edge + 1]], place + reach) -
                             larger(points_[corners[edge]], place - reach);
      rise += overlap * edges[edge + 1];
      run += overlap;
    }
    return std::fmin(std::fmax(sign * rise / run, slopes.low), slopes.high);
  };
  for (size_t first = 0; first < shares.size(); first += kLanes) {
    const auto some = shares.subspan(first, smaller<size_t>(kLanes, shares.size() - first));
    LaneValues chosen{};
    std::ranges::transform(some, chosen.begin(), slope_near);
    const LaneValues found = farthest_offsets(points_.data(), values_.data(),
                                              std::span(slopes_).first(pieces_), sign, chosen);
    for (size_t lane = 0; lane < some.size(); ++lane) {
      *lines++ = {chosen[lane], sign * found[lane]};
    }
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
