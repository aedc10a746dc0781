// Proved slope ranges of the smooth activations, cheap enough for the inner loop of a search.
#pragma once

#include "kinkbound/activation.hpp"

namespace kinkbound::proof {

struct Interval {
  double low;
  double high;
};

/// Contains the derivative of `smooth` at every point of `z`, and is within about 1e-13 of the
/// smallest interval that does (times alpha, for ELU). Where the derivative tends to 0 the error is
/// relative, down to 1e-250. An end of `z` may be infinite; NaN stands for an infinite end.
Interval slope_range(const Activation& smooth, Interval z);

/// At least the size of the slope of any activation, everywhere.
double steepest_slope(const Activation& activation);

}  // namespace kinkbound::proof
