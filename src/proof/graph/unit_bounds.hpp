// What is proved of one unit from the range of its pre-activation. Ends may be infinite.
#pragma once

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

UnitBounds unit_bounds(const Activation& activation, Interval range,
                       RangeMethod method = kNewestRangeMethod);
/// Contains activation(u) - slope * u on a finite range, unless the activation is elementary.
Interval line_offsets(const Activation& activation, double slope, Interval range);
Interval inner_slopes(const Activation& activation, Interval range);
/// Contains the activation's values on the range.
Interval value_range(const Activation& activation, Interval range);

}  // namespace kinkbound::proof
