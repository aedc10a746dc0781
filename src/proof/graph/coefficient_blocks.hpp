// The coefficients of a back-substitution, with a block for each node, and their way through the
// graph's steps. On a small region most ReLUs are off. Between dense steps a block has no rows for
// those, and the steps are cut down to match, which changes no sum but for its terms that are 0.
#pragma once

#include "proof/graph/linear_sums.hpp"

namespace kinkbound::proof {

class CoefficientBlocks {
 public:
  explicit CoefficientBlocks(const GraphProblem& problem);

  /// Makes every block unreached, with `width` columns: a multiple of kLanes.
  void start(Index width);
  /// Gives an unreached node rows for at least the entries with needs(entry).
  template <typename Needs>
  void keep_rows(Index node, const Needs& needs);

  [[nodiscard]] bool is_reached(Index node) const { return blocks_[node].reached; }
  /// A block that has not been reached becomes 0.
  CoefficientRows reach(Index node);
  [[nodiscard]] std::span<const std::int32_t> entries(Index node) const {
    return blocks_[node].entries;
  }
  [[nodiscard]] View<double> view(Index node);
  /// The row of an entry that has one.
  [[nodiscard]] double* row(Index node, Index entry);

  /// Adds the transposed steps of a node, times its block, to the blocks of its sources.
  void pull_back(Index node);
  /// The same for one coefficient in place of the block.
  void pull_back(Index node, Index entry, Index column, double weight);
  /// Sets a node's block to its pre-activations, where those of its sources hold their values.
  void push_forward(Index node);

 private:
  /// A dense step between the rows that two blocks have, as they were at these edits.
  struct CutStep {
    std::vector<double> weights;
    std::pair<Index, Index> edits{-1, -1};
  };
  struct Block {
    LaneBuffer numbers;
    /// Rising.
    std::vector<std::int32_t> entries;
    /// How often `entries` has changed.
    Index edits = 0;
    bool reached = false;
    /// Whether it has units, and meets only dense steps.
    bool may_shrink = false;
    std::vector<CutStep> steps;
  };

  void adopt_entries(Index node, Index count);
  void apply(Index node, size_t term, bool transposed);

  const GraphProblem& problem_;
  Index width_ = 0;
  std::vector<Block> blocks_;
  std::vector<std::int32_t> kept_;
};

template <typename Needs>
void CoefficientBlocks::keep_rows(Index node, const Needs& needs) {
  if (blocks_[node].may_shrink) {
    kept_.resize(problem_.nodes[node].size());
    Index count = 0;
    for (std::int32_t entry = 0; entry < std::ssize(kept_); ++entry) {
      kept_[count] = entry;
      count += needs(entry) ? 1 : 0;
    }
    adopt_entries(node, count);
  }
}

}  // namespace kinkbound::proof
