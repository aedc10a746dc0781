// The coordinates in which the ascent moves: x = origin + lift * place.
//
// A box becomes [-1, 1]^d and a ball the unit ball. On R^d, if the first units are a dense layer,
// the coordinates make that layer as near to orthogonal as it can be. That keeps the ascent from
// crawling along the layer's weak directions, and drops the directions that it ignores. If the
// layer saturates, places are counted from where its pre-activations are least.
#pragma once

#include "proof/graph/problem.hpp"

namespace kinkbound {

struct AscentSpace {
  explicit AscentSpace(const proof::GraphProblem& problem);

  [[nodiscard]] Vector point(const Vector& place) const;

  Vector origin;
  /// For a box: the least and greatest place. They are -1 and 1 but on a vast side, which is taken
  /// as R^d is, in steps of the kinks' distance.
  Vector least;
  Vector most;
  /// 1 for a coordinate of R^d or a vast side, and otherwise 0.
  Vector open;
  /// The diagonal of the lift, if `value_nodes` still start from x.
  Vector scales;
  /// Otherwise lift = (the first layer)' * basis, or with no fewer units than inputs, the basis.
  Matrix basis;
  Matrix wide_layer;
  /// What is added to a place before the basis lifts it.
  Vector centre;
  /// The graph from the place, or from x.
  std::vector<GraphNode> value_nodes;
  /// A graph whose Jacobian has the same norm, perhaps from fewer inputs.
  std::vector<GraphNode> tangent_nodes;
};

}  // namespace kinkbound
