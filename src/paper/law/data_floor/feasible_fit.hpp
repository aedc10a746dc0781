// From the solver's fit to one that meets the slope and the error, which shows how tight a floor
// is.
#pragma once

#include "paper/law/data_floor/flow_solver.hpp"

namespace kinkbound::flows {

/// A repaired fit may be steeper than the solver's slope by this fraction.
constexpr double kSlopeSlack = 0.001;

/// The solver's fit, moved a little to meet its slope on the working set. With several label
/// columns, `sweeps` may not be enough for that.
Values repaired_fit(const Points& points, const FlowSolver& solver, Index sweeps);

/// The constant of `fit`, whose slope is `slope`, once it is stretched about its mean until its
/// error is `budget`. Infinite if no stretch gets there.
double stretched_constant(const Points& points, const Values& fit, double slope, double budget);

}  // namespace kinkbound::flows
