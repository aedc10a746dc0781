#include "proof/graph/unit_bounds.hpp"

#include <bit>

#include "proof/activations/elementary.hpp"
#include "proof/arithmetic/interval_arithmetic.hpp"
#include "proof/graph/problem.hpp"
#include "proof/graph/sampled_curve.hpp"
#include "proof/stored/chords.hpp"

namespace kinkbound::proof {
namespace {

/// A line is judged at this share of the range. Symmetric ranges are common, and at the exact
/// middle rounding would decide between two lines.
constexpr double kNearlyHalf = 0.4995;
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

/// A homogeneous activation, for which all is known in closed form.
struct KinkAtZero {
  explicit KinkAtZero(const Activation& activation)
      : left(activation.slopes().front()), right(activation.slopes().back()) {}

  [[nodiscard, gnu::always_inline]] UnitBounds bounds(Interval range) const {
    const auto [low, high] = range;
    if (high <= 0 || low >= 0 || left == right) {
      const double slope = high <= 0 ? left : right;
      return {range, Interval(slope), {slope, 0}, {slope, 0}};
    }
    const Interval slopes{smaller(left, right), larger(left, right)};
    if (!is_bounded(range)) {
      return {range, slopes, {0, values(range).low}, {0, values(range).high}};
    }
    const double chord = left + (right - left) * (high / (high - low));
    const double one = (left - chord) * low;
    const double other = (right - chord) * high;
    const double error = chain_error(2) * (std::abs(one) + std::abs(other)) + kUnderflow;
    // The two are equal but for rounding, so a branch on them could not be foreseen.
    const double most = one > other ? one : other;
    const Line piece{std::array{left, right}[low + kNearlyHalf * (high - low) > 0 ? 1 : 0], 0};
    return right > left
               ? UnitBounds{range, slopes, piece, {chord, larger(most, 0.0) + error}}
               : UnitBounds{
                     range, slopes, {chord, smaller(smaller(one, other), 0.0) - error}, piece};
  }

  // Rounding never crosses 0, so that a sum of values of one sign keeps that sign.
  [[nodiscard]] Interval value(double u) const {
    const double slope = u > 0 ? right : left;
    if (slope == 0 || u == 0) {
      return {0, 0};
    }
    const double product = slope * u;
    const double size = above(std::abs(product));
    const double least = std::isinf(product) ? 0 : larger(below(std::abs(product)), 0.0);
    return (slope > 0) == (u > 0) ? Interval{least, size} : Interval{-size, -least};
  }

  [[nodiscard, gnu::always_inline]] Interval values(Interval range) const {
    if (left == 0 && right == 1) {
      return {range.low > 0 ? range.low : 0, range.high > 0 ? range.high : 0};
    }
    const Interval ends = hull(value(range.low), value(range.high));
    return strictly_inside(0, range) ? hull(ends, {0, 0}) : ends;
  }

  double left;
  double right;
};

/// Takes the units below the kink, then those above it, and then the rest, in runs of 64. In that
/// order the processor foresees each branch.
void bound_kinks_at_zero(KinkAtZero kink, std::span<UnitBounds> units, Interval* values) {
  for (size_t first = 0; first < units.size(); first += 64) {
    std::array<std::uint64_t, 3> groups{};
    for (size_t j = first; j < smaller(first + 64, units.size()); ++j) {
      const auto rises = static_cast<std::uint64_t>(units[j].range.high > 0);
      const auto falls = static_cast<std::uint64_t>(units[j].range.low < 0);
      groups[0] |= (1 - rises) << (j - first);
      groups[1] |= (rises & ~falls) << (j - first);
      groups[2] |= (rises & falls) << (j - first);
    }
    for (std::uint64_t group : groups) {
      for (; group != 0; group &= group - 1) {
        const size_t j = first + std::countr_zero(group);
        values[j] = kink.values(units[j].range);
        if (!units[j].stable()) {
          units[j] = kink.bounds(units[j].range);
        }
      }
    }
  }
}

/// If just one kink lies inside the range, a line through it may have any slope between its two.
void fan_out_at_kink(const Activation& activation, const UnitBounds& unit, LineFan& fan) {
  const std::vector<double>& kinks = activation.breakpoints();
  const auto kink = std::ranges::upper_bound(kinks, unit.range.low);
  if (std::ranges::lower_bound(kinks, unit.range.high) - kink != 1) {
    return;
  }
  const double* slopes = &activation.slopes()[kink - kinks.begin()];
  const bool convex = slopes[0] < slopes[1];
  for (const int end : {0, 1}) {
    const Interval offsets = is_homogeneous(activation)
                                 ? Interval(0)
                                 : kinked_offsets(activation, slopes[end], unit.range);
    fan.lines[convex ? 0 : 1][end] = {slopes[end], convex ? offsets.low : offsets.high};
    fan.lines[convex ? 1 : 0][end] = convex ? unit.upper : unit.lower;
  }
  fan.last = 1;
  fan.start = (convex ? unit.lower : unit.upper).slope == slopes[1] ? 1 : 0;
  fan.origin = *kink;
  fan.scale = 1e300;
}

void fan_out_along_curve(const Activation& activation, LineFan& fan) {
  fan.last = LineFan::kMostLines - 1;
  fan.start = fan.last / 2.0;
  fan.origin = fan.range.low;
  fan.scale = fan.last / (fan.range.high - fan.range.low);
  std::array<double, LineFan::kMostLines> shares{};
  for (int i = 0; i <= fan.last; ++i) {
    shares[i] = static_cast<double>(i) / fan.last;
  }
  const SampledCurve curve(activation, fan.range, SampledCurve::kMostPieces, true);
  curve.nearest_lines(0, shares, fan.lines[0].data());
  curve.nearest_lines(1, shares, fan.lines[1].data());
}

}  // namespace

double chord_slope(const Activation& activation, const UnitBounds& bounds) {
  const auto [low, high] = bounds.range;
  const double chord = (activation(high) - activation(low)) / (high - low);
  return std::fmin(std::fmax(chord, bounds.slopes.low), bounds.slopes.high);
}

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
  if (is_homogeneous(activation)) {
    return KinkAtZero(activation).bounds(range);
  }
  UnitBounds bounds{range, inner_slopes(activation, range)};
  const auto set_parallel = [&](double slope, Interval offsets) {
    bounds.lower = {slope, offsets.low};
    bounds.upper = {slope, offsets.high};
  };
  if (bounds.stable()) {
    const double inside = std::clamp(0.0, range.low, range.high);
    set_parallel(bounds.slopes.low, offset_at(activation, bounds.slopes.low, inside));
  } else if (!is_bounded(range)) {
    set_parallel(0, value_range(activation, range));
  } else if (activation.is_piecewise_linear()) {
    set_kinked_lines(activation, bounds);
  } else if (method == RangeMethod::chords) {
    set_chord_lines(activation, bounds);
  } else {
    const SampledCurve curve(activation, range, kTangentPieces, true);
    curve.nearest_lines(0, std::array{0.5}, &bounds.lower);
    curve.nearest_lines(1, std::array{0.5}, &bounds.upper);
  }
  return bounds;
}

// A stable unit's line holds on any smaller range.
void bound_units(const Activation& activation, std::span<UnitBounds> units, Interval* values,
                 RangeMethod method) {
  if (is_homogeneous(activation)) {
    bound_kinks_at_zero(KinkAtZero(activation), units, values);
    return;
  }
  for (UnitBounds& unit : units) {
    unit = unit.stable() ? unit : unit_bounds(activation, unit.range, method);
    *values++ = value_range(activation, unit.range);
  }
}

LineFan line_fan(const Activation& activation, const UnitBounds& unit) {
  LineFan fan{unit.range};
  if (unit.stable() || activation.is_elementary() || !is_bounded(unit.range)) {
    return fan;
  }
  activation.is_piecewise_linear() ? fan_out_at_kink(activation, unit, fan)
                                   : fan_out_along_curve(activation, fan);
  for (const int side : {0, 1}) {
    const auto lines = std::span(fan.lines[side]).first(fan.last + 1);
    double size = 0;
    for (const auto& [slope, offset] : lines) {
      size = larger(size, std::abs(slope) * magnitude(unit.range) + std::abs(offset));
    }
    // A mix rounds its slope and its offset three times each.
    const double room = chain_error(12) * size + kUnderflow * (1 + magnitude(unit.range));
    for (Line& line : lines) {
      line.offset += side == 0 ? -room : room;
    }
  }
  return fan;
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
  return is_homogeneous(activation) ? KinkAtZero(activation).values(range)
                                    : kinked_offsets(activation, 0, range);
}

}  // namespace kinkbound::proof
