// What the search on a graph costs, for choosing between ways to go on.
#pragma once

#include "base/narrow.hpp"
#include "proof/graph/back_substitution.hpp"

namespace kinkbound {

/// With more inputs, halving a box gains too little.
constexpr Index kMostInputsToSplit = 8;

/// With more inputs, the exact test of a cell is slow.
constexpr Index kMostInputsToProbe = 64;

/// Whether the weights are of sizes at which the search can work in float32, which is twice as
/// fast.
bool fits_float(const proof::GraphProblem& problem);

/// Whether the iterations' value on these slices is that of their sum, and not a bound on the
/// largest.
inline bool is_sum(const proof::GraphProblem& problem, proof::SliceRange slices) {
  return slices.size() > 1 && !problem.slices.by_signs();
}

/// The multiplications that one vector takes to pass through the graph.
double pass_work(const std::vector<GraphNode>& nodes);
inline double pass_work(const proof::GraphProblem& problem) { return pass_work(problem.nodes); }

struct EllipsoidCost {
  double multiplications = 0;
  /// Of the largest matrix.
  double entries = 0;
};

/// An estimate for a proof that starts from this many inputs.
EllipsoidCost ellipsoid_cost(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                             Index inputs);

/// The same if the claim is folded.
EllipsoidCost folded_cost(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                          Index inputs);

/// Whether an ellipsoid claim takes no more than seconds, or than a few thousand passes of a graph
/// whose weights are stored one by one, or than a fraction of `seconds`.
bool affords_ellipsoids(const proof::GraphProblem& problem, const EllipsoidCost& cost,
                        double seconds = 0);

/// Whether a claim for a bound of about `value` should be folded.
bool should_fold(const proof::GraphProblem& problem, const proof::Ranges& ranges,
                 proof::SliceRange slices, double value);

/// The multiplications of the cheaper kind of claim.
double proof_work(const proof::GraphProblem& problem, const proof::Ranges& ranges, Index inputs);

/// As many multiplications as take the time of a node of the tree.
double node_work(const proof::GraphProblem& problem, const proof::Ranges& ranges);

}  // namespace kinkbound
