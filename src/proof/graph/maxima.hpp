// Max pooling in a graph. One round of it is stored as x[b] + relu(x[a] - x[b]), where intervals
// and linear bounds do not see x[b] cancel. The interval of a maximum is the maximum of the ends.
#pragma once

#include <array>

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// Each pre-activation of node `pooled` is the larger of two values of node `source`. The ReLUs of
/// their differences are in node `excess`.
struct MaxRound {
  Index source;
  Index excess;
  Index pooled;
  struct Entry {
    Index a;
    Index b;
    /// In `excess`. Negative for an entry that is passed on alone, as both a and b.
    Index unit;
  };
  std::vector<Entry> entries;
};

/// By rising `pooled`.
std::vector<MaxRound> max_rounds(const std::vector<GraphNode>& nodes);

/// Whether the term's rows are short lists, and no dense matrix or convolution.
inline bool is_listed_by_rows(const GraphTerm& term) {
  return term.step.kind() == LinearOperator::Kind::identity ||
         term.step.kind() == LinearOperator::Kind::sparse;
}

class MaximumIntervals {
 public:
  MaximumIntervals(const GraphProblem& problem, std::vector<MaxRound> rounds)
      : problem_(problem), rounds_(std::move(rounds)), maxima_(problem.size()) {}

  /// Call it for each node with units in turn, with intervals for all earlier values.
  void narrow(Index index, std::span<const Interval> values, Ranges& ranges);

 private:
  const GraphProblem& problem_;
  std::vector<MaxRound> rounds_;
  /// For each pooled node, the intervals of its pre-activations.
  std::vector<std::vector<Interval>> maxima_;
};

}  // namespace kinkbound::proof
