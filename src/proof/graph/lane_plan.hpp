// Rounds a problem to float32, for the Taylor bounds in vector lanes.
#pragma once

#include "proof/graph/lanes/plan.hpp"
#include "proof/graph/problem.hpp"

namespace kinkbound::proof {

/// Whether the inputs and outputs are few enough, and the graph is small enough.
bool fits_lanes(const GraphProblem& problem);

/// The problem must fit. `unit` is the u of the error bounds. The plan has no slices yet, and its
/// Jacobian is the problem's over the largest scale of an input.
lanes::Plan lane_plan(const GraphProblem& problem, float unit);

/// None for the spectral norm.
std::vector<lanes::Slice> lane_slices(const GraphProblem& problem, SliceRange slices);

/// The nearest float32 on one side, which may be infinite.
float float_above(double value);
inline float float_below(double value) { return -float_above(-value); }

}  // namespace kinkbound::proof
