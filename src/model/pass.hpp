// A graph's values at a batch of points, and products with its Jacobians there, in floating point.
// Every matrix that goes in or comes out has one row for each point or vector.
#pragma once

#include "model/batch.hpp"

namespace kinkbound {

class GraphPass {
 public:
  using Rows = Eigen::Ref<const Matrix>;

  /// `nodes` must outlive it.
  explicit GraphPass(const std::vector<GraphNode>& nodes) : nodes_(nodes), batch_(nodes) {}

  /// Returns the last node's values.
  Matrix values_at(const Rows& points) { return run(points, false); }
  /// The same, and what follows is about these points.
  Matrix forward(const Rows& points) { return run(points, true); }

  // These take one vector for each point, or any number of vectors at a single point.
  /// The changes of the outputs along these directions.
  Matrix tangents(const Rows& directions);
  /// The gradients of the outputs times these weights.
  Matrix gradients(const Rows& weights);

  // For a node with units. These have one column for each point.
  [[nodiscard]] const Matrix& sums(Index node) const { return sums_[node]; }
  /// A coupled node has none, and gives its sums.
  const Matrix& slopes(Index node);

 private:
  Matrix run(const Rows& points, bool keep_sums);
  void times_jacobian(Index index, decltype(&Coupling::tangent) through_coupling);

  const std::vector<GraphNode>& nodes_;
  GraphBatch<double> batch_;
  std::vector<Matrix> sums_;
  std::vector<Matrix> slopes_;
  std::vector<bool> has_slopes_;
};

}  // namespace kinkbound
