// What the ascent does at one node, between its pre-activations and its values. The linear steps
// between nodes are no business of it. Every batch has one row an entry and one column a point.
#pragma once

#include <memory>

#include "certify/graph/entrywise.hpp"
#include "model/graph.hpp"

namespace kinkbound {

template <typename T>
struct Smoothing {
  /// An entry's slope is smoothed over spreads[row] * columns[column]. Null for exact slopes.
  const T* spreads = nullptr;
  const T* columns = nullptr;
  /// Smoothing credits a unit at its kink with half its slope, though a tiny step gives it either.
  /// So its slope is taken this many smoothings towards the side on which it last raised p' J q.
  T lean = 0;
};

/// The calls come in this order, though the last three may repeat or be left out.
template <typename T>
class AscentNode {
 public:
  /// Null for a node whose values are its pre-activations. `node` must outlive it.
  static std::unique_ptr<AscentNode> make(const GraphNode& node);
  AscentNode() = default;
  AscentNode(const AscentNode&) = delete;
  AscentNode& operator=(const AscentNode&) = delete;
  virtual ~AscentNode() = default;

  /// Turns pre-activations into exact values, and notes the node's Jacobian D there.
  virtual void activate(MatrixOf<T>& values, const Smoothing<T>& smoothing) = 0;
  /// Multiplies by D. With `for_gradient`, it first notes the tangents t for `pull_gradient`.
  virtual void push_tangents(MatrixOf<T>& tangents, bool for_gradient) = 0;
  /// Turns a gradient in the values into one in the pre-activations: it multiplies by D', and adds
  /// the gradient of a' D t. The `adjoints` a are those of the values.
  virtual void pull_gradient(MatrixOf<T>& gradient, const MatrixOf<T>& adjoints) = 0;
  /// Multiplies by D'.
  virtual void pull_adjoints(MatrixOf<T>& adjoints) = 0;
};

}  // namespace kinkbound
