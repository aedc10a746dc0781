// What is proved of one unit from the range of its pre-activation. Ends may be infinite. Every line
// that bounds an activation comes from here.
#pragma once

#include <array>
#include <span>

#include "proof/activations/smooth.hpp"
#include "proof/graph/range_method.hpp"

namespace kinkbound::proof {

/// slope * u + offset.
struct Line {
  double slope;
  double offset;
};

struct UnitBounds {
  Interval range = kWholeLine;
  /// Contains the slope, except at the range's ends. Where the pre-activation stays at an end, its
  /// own gradient is 0 almost everywhere, so that the slope there does not matter.
  Interval slopes = kWholeLine;
  /// The activation lies between these on the range. An offset may be infinite.
  Line lower{0, kWholeLine.low};
  Line upper{0, kWholeLine.high};

  [[nodiscard]] bool stable() const { return slopes.low == slopes.high; }
};

/// Lines on each side of a unit, in the order of the places where they are nearest. A mix of two
/// neighbours, first + share * (second - first), holds even as it is rounded.
struct LineFan {
  static constexpr int kMostLines = 13;
  /// The range that it was made for.
  Interval range{1, 0};
  /// The number of its last line, or 0 if the unit has no choice.
  int last = 0;
  /// About where the unit's own lines are in it.
  double start = 0;
  /// The line that is nearest at u has about the number (u - origin) * scale.
  double origin = 0;
  double scale = 0;
  /// The lower and the upper lines.
  std::array<std::array<Line, kMostLines>, 2> lines{};
};

UnitBounds unit_bounds(const Activation& activation, Interval range,
                       RangeMethod method = kNewestRangeMethod);
/// For a run of units with one activation, whose ranges must not be empty: gives those that are not
/// yet stable their bounds, and writes each one's `value_range`.
void bound_units(const Activation& activation, std::span<UnitBounds> units, Interval* values,
                 RangeMethod method);
/// `unit` must have come from `unit_bounds`.
LineFan line_fan(const Activation& activation, const UnitBounds& unit);
/// The slope of the chord over a finite range, kept within the unit's slopes.
double chord_slope(const Activation& activation, const UnitBounds& bounds);
/// Contains activation(u) - slope * u on a finite range, unless the activation is elementary.
Interval line_offsets(const Activation& activation, double slope, Interval range);
Interval inner_slopes(const Activation& activation, Interval range);
/// Contains the activation's values on the range.
Interval value_range(const Activation& activation, Interval range);

}  // namespace kinkbound::proof
