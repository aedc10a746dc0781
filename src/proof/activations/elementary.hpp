// What is proved of the elementary functions: square, roots, reciprocal, exp, log, sin and cos.
#pragma once

#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {

/// Contains the derivative of that order, from 0 to 3, on `z`. It is the whole line if the function
/// has no value somewhere on `z`.
Interval elementary_derivative(const Activation& function, int order, Interval z);

UnitBounds elementary_bounds(const Activation& function, Interval range);

}  // namespace kinkbound::proof
