// A graph's values and gradients at a batch of points, one a row, in floating point.
#pragma once

#include "model/graph.hpp"

namespace kinkbound {

class PointPass {
 public:
  /// `nodes` must outlive it.
  explicit PointPass(const std::vector<GraphNode>& nodes)
      : nodes_(nodes), sums_(nodes.size()), values_(nodes.size()) {}

  /// Returns the last node's values.
  const Matrix& forward(const Matrix& points);
  /// Of each row's outputs times its `weights`, at the points of the last forward pass. It
  /// overwrites that pass's values.
  const Matrix& gradients(const Matrix& weights);
  /// The pre-activations of a node with units, from the last forward pass.
  [[nodiscard]] const Matrix& sums(Index node) const { return sums_[node]; }

 private:
  void activate(Index index);
  void pull_through_units(Index index);

  const std::vector<GraphNode>& nodes_;
  std::vector<Matrix> sums_;
  std::vector<Matrix> values_;
};

}  // namespace kinkbound
