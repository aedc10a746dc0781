#include "proof/graph/unit_bounds.hpp"

#include "proof/activations/elementary.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/problem.hpp"
#include "proof/graph/sampled_curve.hpp"

namespace kinkbound::proof {
namespace {

/// A line is judged at this share of the range. Symmetric ranges are common, and at the exact
/// middle rounding would decide between two lines.
constexpr double kNearlyHalf = 0.4995;
constexpr int kChordPieces = 4;
constexpr int kTangentPieces = 12;

/// Contains activation(u) - slope * u.
Interval offset_at(const Activation& activation, double slope, double u) {
  return offset_of(value_at(activation, u), slope, u);
}

/// Contains activation(u) - slope * u on a range, for a piecewise-linear activation.
Interval kinked_offsets(const Activation& activation, double slope, Interval range) {
  Interval offsets = offset_at(activation, slope, std::clamp(0.0, range.low, range.high));
  const auto include = [&](double u) { offsets = hull(offsets, offset_at(activation, slope, u)); };
  const auto include_end = [&](double u, double rise) {
    if (std::isfinite(u)) {
      include(u);
    } else if (rise != 0) {
      offsets = offsets.side_of(rise * kUnproved, rise > 0 ? 0 : 1);
    }
  };
  include_end(range.low, slope - activation.slopes().front());
  include_end(range.high, activation.slopes().back() - slope);
  for (const double breakpoint : activation.breakpoints()) {
    if (strictly_inside(breakpoint, range)) {
      include(breakpoint);
    }
  }
  return offsets;
}

bool is_finite(Interval range) { return std::isfinite(range.high - range.low); }

double chord_slope(const Activation& activation, const UnitBounds& bounds) {
  const auto [low, high] = bounds.range;
  const double chord = (activation(high) - activation(low)) / (high - low);
  return std::fmin(std::fmax(chord, bounds.slopes.low), bounds.slopes.high);
}

// Of the chord and the piece in the middle, each side takes the line that is nearer there. For ReLU
// that is the usual choice of CROWN.
void set_kinked_lines(const Activation& activation, UnitBounds& bounds) {
  const double middle = bounds.range.low + kNearlyHalf * (bounds.range.high - bounds.range.low);
  const auto at_middle = [&](const Line& line) { return line.slope * middle + line.offset; };
  for (const double slope : {chord_slope(activation, bounds), activation.slope(middle)}) {
    const Interval offsets = kinked_offsets(activation, slope, bounds.range);
    if (at_middle({slope, offsets.low}) > at_middle(bounds.lower)) {
      bounds.lower = {slope, offsets.low};
    }
    if (at_middle({slope, offsets.high}) < at_middle(bounds.upper)) {
      bounds.upper = {slope, offsets.high};
    }
  }
}

/// The same lines for one kink at 0, in closed form.
void set_homogeneous_lines(const Activation& activation, UnitBounds& bounds) {
  const auto [low, high] = bounds.range;
  const double left = activation.slopes().front();
  const double right = activation.slopes().back();
  const double chord = left + (right - left) * (high / (high - low));
  const double one = (left - chord) * low;
  const double other = (right - chord) * high;
  const double error = chain_error(2) * (std::abs(one) + std::abs(other)) + kUnderflow;
  const Line piece{low + kNearlyHalf * (high - low) > 0 ? right : left, 0};
  bounds.lower = right > left ? piece : Line{chord, smaller(smaller(one, other), 0.0) - error};
  bounds.upper = right > left ? Line{chord, larger(larger(one, other), 0.0) + error} : piece;
}

}  // namespace

Interval inner_slopes(const Activation& activation, Interval range) {
  if (!activation.is_piecewise_linear()) {
    return slope_range(activation, range);
  }
  const std::vector<double>& breakpoints = activation.breakpoints();
  const auto last = std::ranges::lower_bound(breakpoints, range.high) - breakpoints.begin();
  const auto first =
      smaller(std::ranges::upper_bound(breakpoints, range.low) - breakpoints.begin(), last);
  const auto [low, high] = std::minmax_element(activation.slopes().begin() + first,
                                               activation.slopes().begin() + last + 1);
  return {*low, *high};
}

UnitBounds unit_bounds(const Activation& activation, Interval range, RangeMethod method) {
  if (activation.is_elementary()) {
    return elementary_bounds(activation, range);
  }
  UnitBounds bounds{range, inner_slopes(activation, range)};
  const bool kinked = activation.is_piecewise_linear();
  const auto set_parallel = [&](double slope, Interval offsets) {
    bounds.lower = {slope, offsets.low};
    bounds.upper = {slope, offsets.high};
  };
  if (bounds.stable() && is_homogeneous(activation)) {
    set_parallel(bounds.slopes.low, {0, 0});
  } else if (bounds.stable()) {
    const double inside = std::clamp(0.0, range.low, range.high);
    set_parallel(bounds.slopes.low, offset_at(activation, bounds.slopes.low, inside));
  } else if (!is_finite(range)) {
    set_parallel(0, value_range(activation, range));
  } else if (is_homogeneous(activation)) {
    set_homogeneous_lines(activation, bounds);
  } else if (kinked) {
    set_kinked_lines(activation, bounds);
  } else if (method == RangeMethod::chords) {
    const double slope = chord_slope(activation, bounds);
    set_parallel(slope, SampledCurve(activation, range, kChordPieces, false).offsets(slope));
  } else {
    const SampledCurve curve(activation, range, kTangentPieces, true);
    curve.nearest_lines(0, std::array{0.5}, &bounds.lower);
    curve.nearest_lines(1, std::array{0.5}, &bounds.upper);
  }
  return bounds;
}

Interval line_offsets(const Activation& activation, double slope, Interval range) {
  return activation.is_piecewise_linear()
             ? kinked_offsets(activation, slope, range)
             : SampledCurve(activation, range, SampledCurve::kMostPieces, true).offsets(slope);
}

Interval value_range(const Activation& activation, Interval range) {
  if (!activation.is_piecewise_linear()) {
    return smooth_value_range(activation, range);
  }
  if (!is_homogeneous(activation)) {
    return kinked_offsets(activation, 0, range);
  }
  // Rounding never crosses 0, so that a sum of values of one sign keeps that sign.
  const auto at = [&](double u) {
    const double slope = u > 0 ? activation.slopes().back() : activation.slopes().front();
    if (slope == 0 || u == 0) {
      return Interval{0, 0};
    }
    const double value = slope * u;
    const double size = above(std::abs(value));
    const double least = std::isinf(value) ? 0 : larger(below(std::abs(value)), 0.0);
    return (slope > 0) == (u > 0) ? Interval{least, size} : Interval{-size, -least};
  };
  const Interval ends = hull(at(range.low), at(range.high));
  return strictly_inside(0, range) ? hull(ends, {0, 0}) : ends;
}

}  // namespace kinkbound::proof
