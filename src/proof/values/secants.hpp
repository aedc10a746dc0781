// Between one fixed point and any other, a unit's change is that of its pre-activation times the
// slope of a secant through the fixed point. These slopes span about half of what its derivative
// does.
#pragma once

#include "kinkbound/activation.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

/// Holds the slope of every secant from a point of `anchor` to a point of `range`, which holds it.
Interval secant_slopes(const Activation& activation, Interval anchor, Interval range);

}  // namespace kinkbound::proof
