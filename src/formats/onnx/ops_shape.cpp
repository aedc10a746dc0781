// Operators that move elements and change none.
#include <algorithm>

#include "base/require.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

Tensor read_identity(Node& node) { return node.input(0); }

Tensor read_dropout(Node& node) {
  node.ignore("ratio");
  node.ignore("seed");
  require(!node.has_input(2) || node.constant_number(2) == 0,
          "it is in training mode, so the function is random: export the model in evaluation mode");
  return node.input(0);
}

Tensor read_flatten(Node& node) {
  const Tensor& tensor = node.input(0);
  const Index given = node.integer("axis").value_or(1);
  const Index axis = given == tensor.rank() ? given : checked_axis(given, tensor.rank());
  const std::span<const Index> shape = tensor.shape;
  return reshaped(tensor, {element_count(shape.first(axis)), element_count(shape.subspan(axis))});
}

Tensor read_reshape(Node& node) {
  const Tensor& tensor = node.input(0);
  Shape shape = node.constant_integers(1);
  if (!tensor.is_constant() && !shape.empty() && shape[0] == node.reading().fixed_batch) {
    shape[0] = 1;
  }
  const bool zero_copies = node.integer("allowzero").value_or(0) == 0;
  for (size_t axis = 0; axis < std::min(shape.size(), tensor.shape.size()); ++axis) {
    shape[axis] = zero_copies && shape[axis] == 0 ? tensor.shape[axis] : shape[axis];
  }
  return reshaped(tensor, shape);
}

Tensor read_squeeze(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape axes = input_or_attribute(node, 1, "axes").value_or(Shape());
  const std::vector<bool> marked = marked_axes(axes, tensor.rank());
  Shape shape;
  for (Index axis = 0; axis < tensor.rank(); ++axis) {
    if (axes.empty() ? tensor.shape[axis] != 1 : !marked[axis]) {
      shape.push_back(tensor.shape[axis]);
    }
  }
  return reshaped(tensor, shape);
}

Tensor read_unsqueeze(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape axes = input_or_attribute(node, 1, "axes").value_or(Shape());
  Shape shape;
  auto next = tensor.shape.begin();
  for (const bool is_new : marked_axes(axes, tensor.rank() + std::ssize(axes))) {
    shape.push_back(is_new ? 1 : *next++);
  }
  return reshaped(tensor, shape);
}

Tensor read_transpose(Node& node) {
  return node.selected(shaped::transposition(node.input(0).shape, transposed_axes(node)));
}

Tensor read_concat(Node& node) {
  const std::optional<Index> given = node.integer("axis");
  require(given.has_value(), "the attribute 'axis' is missing");
  std::vector<shaped::Tensor> parts(node.input_count());
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = node.input(i);
  }
  return node.result(node.graph().concatenate(parts, given.value_or(0)));
}

}  // namespace

std::span<const Operator> shape_operators() {
  static constexpr Operator kTable[] = {{"Identity", Role::relabel, 1, read_identity},
                                        {"Dropout", Role::relabel, 3, read_dropout},
                                        {"Flatten", Role::relabel, 1, read_flatten},
                                        {"Reshape", Role::relabel, 2, read_reshape},
                                        {"Squeeze", Role::relabel, 2, read_squeeze},
                                        {"Unsqueeze", Role::relabel, 2, read_unsqueeze},
                                        {"Transpose", Role::affine, 1, read_transpose},
                                        {"Concat", Role::affine, kAnyInputs, read_concat}};
  return kTable;
}

}  // namespace kinkbound::io
