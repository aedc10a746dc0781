// One activation's slopes on an interval, and its value at a point, proved.
#pragma once

#include "kinkbound/activation.hpp"
#include "proof/activations/smooth.hpp"

namespace kinkbound::proof {

/// |activation(z) - value - slope * (z - center)| <= error. After an overflow the error is
/// infinite, and no part is ever NaN.
struct UnitLine {
  double value = 0;
  double slope = 0;
  double error = 0;
};

/// Contains every slope that the activation has on `z`.
Interval unit_slopes(const Activation& activation, Interval z);

/// The value at z, as a line of slope 0.
UnitLine unit_value_at(const Activation& activation, double z);

}  // namespace kinkbound::proof
