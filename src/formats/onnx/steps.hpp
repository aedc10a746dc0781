// Reading a graph with its linear steps kept as stored. A Tensor's terms are then sparse maps of
// the builder's nodes, held back so that a run of transposes, slices and joins makes one step. A
// tensor becomes a node when the next step could round.
#pragma once

#include <map>
#include <utility>

#include "formats/onnx/tensor.hpp"
#include "lower/tensor_graph.hpp"

namespace kinkbound::io {

class StoredSteps {
 public:
  using Value = GraphBuilder::Value;

  explicit StoredSteps(Index inputs) : graph(inputs, {.folds_constants = true}) {}
  StoredSteps(const StoredSteps&) = delete;
  StoredSteps& operator=(const StoredSteps&) = delete;

  /// Names the steps that follow, and returns the name before.
  std::string rename(std::string name);

  Tensor input(Shape shape, Element element);

  /// The node that holds these values, which have no curve. It is made if need be.
  Value value_of(const Tensor& tensor);
  /// The same values as one node with no offset. A constant or empty tensor stays as it is.
  Tensor as_node(const Tensor& tensor);
  Tensor applied(const LinearOperator& step, bool is_rounded, const Tensor& tensor, Shape shape);
  /// A node that is or follows an activation, as a tensor.
  Tensor after_units(Value value, Shape shape, Element element);

  /// The larger of two tensors of one shape for a sign of 1, and the smaller for -1. Both read the
  /// same units.
  Tensor extreme(int sign, const Tensor& left, const Tensor& right);

  shaped::TensorGraph graph;
  GraphBuilder& builder = graph.builder();
  /// Whether a number in some step was worked out with rounding.
  bool rounded = false;

 private:
  Tensor tensor_of(Value value, Shape shape, Element element, bool follows_units);
  /// `as_node`, but a selection that was made before gets the same node again.
  Tensor as_shared_node(const Tensor& tensor);

  std::string name_;
  /// By the source, and by the column and the sign of each row's entry.
  std::map<std::pair<Source, std::vector<std::pair<Index, double>>>, Value> selections_;
  /// relu(first - second), by the two nodes.
  std::map<std::pair<Index, Index>, Value> excesses_;
};

/// One that covers its whole input, as MATLAB writes a dense layer, is that dense layer.
LinearOperator convolution_step(const Convolution& shape, Matrix kernel, bool transposed);

}  // namespace kinkbound::io
