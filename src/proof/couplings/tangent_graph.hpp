// A graph's Jacobians on one region, as those of a plain graph: linear steps, and units of which
// only the slopes are known. Ellipsoids bound these as they bound any other.
#pragma once

#include <memory>
#include <optional>

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// A normalisation and a softmax have two forms of tangent each. The near one tends to the true
/// Jacobian on small regions, and the wide one loses less on large ones. `curved` chooses by size,
/// and takes a first smooth layer to second order.
enum class Forms : std::uint8_t { by_size, near, wide, curved };

class CurvedLayer;

struct TangentGraph {
  GraphProblem problem;
  /// Only the slopes are set.
  Ranges ranges;
  /// For each node, the node of the graph whose own units it has, or -1.
  std::vector<Index> origins;
};

/// Each call adds a node, and returns its number.
class TangentBuilder {
 public:
  explicit TangentBuilder(Index inputs);

  Index sum(std::vector<GraphTerm> terms, Index size);
  /// Each entry of the sum is multiplied by one of its slopes.
  Index units(std::vector<GraphTerm> terms, std::span<const Interval> slopes);
  /// Each run of `group` entries is multiplied by a matrix m I + E, where m is the middle of the
  /// run's slopes, and the 2-norm of E is at most their half-width.
  Index tied_units(std::vector<GraphTerm> terms, std::span<const Interval> slopes, Index group);

 private:
  friend std::optional<TangentGraph> tangent_graph(const GraphProblem& problem,
                                                   const Ranges& ranges, Index last,
                                                   const JacobianSlices& slices, Forms forms,
                                                   CurvedLayer* curved);
  std::vector<GraphNode> nodes_;
  Ranges ranges_;
  std::vector<GraphProblem::Tie> ties_;
};

/// Up to the pre-activation of node `last`, with `slices` for its Jacobian. None if a slope has no
/// bound.
std::optional<TangentGraph> tangent_graph(const GraphProblem& problem, const Ranges& ranges,
                                          Index last, const JacobianSlices& slices, Forms forms,
                                          CurvedLayer* curved = nullptr);

/// For a user, if a general graph got no finite bound with these ranges.
std::string why_unbounded(const GraphProblem& problem, const Ranges& ranges);

}  // namespace kinkbound::proof
