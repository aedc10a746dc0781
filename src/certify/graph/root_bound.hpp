// The first bound on a region of a graph, from a cold start.
//
// The iterations' radii are widened a little from layer to layer, so that each test has room. If
// one fails, the iterations go on or the rank doubles: mending that layer by a factor would grow
// through all later ones. The last resort is one radius a layer, as in ECLipsE-Fast, which always
// passes.
#pragma once

#include "certify/graph/low_rank.hpp"
#include "proof/graph/checker.hpp"

namespace kinkbound {

struct RootGoal {
  /// The share by which the bound may exceed the relaxation's optimum.
  double tolerance;
  /// A bound this small will do as well.
  double enough = 0;
};

/// Iterates until the cursor has a bound that meets the goal, or a fixed amount of work is spent.
/// If the iterations fail, or once `stop()` is true, it proves what it can. Returns the iterations'
/// value.
double bound_from_scratch(proof::GraphCursor& cursor, LowRankSolver& low_rank, const RootGoal& goal,
                          Iterate& point, Random& random, const std::function<bool()>& stop);

}  // namespace kinkbound
