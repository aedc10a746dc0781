// Proved slope ranges of the smooth activations, cheap enough for the inner loop of a search.
#pragma once

#include "kinkbound/activation.hpp"
#include "kinkbound/matrix.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

/// Contains the derivative of `smooth` at every point of `z`, and is within about 1e-13 of the
/// smallest interval that does (times alpha, for ELU). Where the derivative tends to 0 the error is
/// relative, down to 1e-250. An end of `z` may be infinite; NaN stands for an infinite end.
Interval slope_range(const Activation& smooth, Interval z);

/// Contains the value of `smooth` at z, which may be infinite, to within about 1e-13 of max(1,
/// |z|).
Interval smooth_value_at(const Activation& smooth, double z);
/// Contains its values on `z`.
Interval smooth_value_range(const Activation& smooth, Interval z);
/// Contains its third derivative on `z`, where `slopes` is its `slope_range` there. It is the whole
/// line if the slope has a kink.
Interval third_derivative_range(const Activation& smooth, Interval z, Interval slopes);

/// Contains e^z.
Interval power_of_e(double z);

/// The points between which its slope is monotone, each within 1e-12.
std::vector<double> slope_turns(const Activation& smooth);

/// Whether it is tanh or the sigmoid, which have a faster way to many points.
bool is_logistic(const Activation& activation);
/// How far off `logistic_at` may be: in a value, and relatively in a slope, beside 1e-250.
constexpr double kLogisticError = 0x1p-44;
/// Their values and slopes at `count` finite points.
void logistic_at(const Activation& logistic, const double* z, Index count, double* values,
                 double* slopes);

/// At least the size of the slope of any activation, everywhere. May be infinite.
double steepest_slope(const Activation& activation);

}  // namespace kinkbound::proof
