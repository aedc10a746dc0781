#include "formats/onnx/batch.hpp"

#include <algorithm>

#include "formats/onnx/axes.hpp"

namespace kinkbound::io {
namespace {

// For the operators that leave all other axes alone. An empty list may stand for any axis.
std::optional<Shape> axes_acted_on(const Operator& op, Node& node) {
  if (op.name == "Concat" || op.name == "Split" || op.name == "Gather") {
    return Shape{node.integer("axis").value_or(0)};
  }
  if (op.name == "Slice") {
    return input_or_attribute(node, 3, "axes").value_or(Shape());
  }
  if (op.name.starts_with("Reduce") || op.name == "Squeeze" || op.name == "Unsqueeze") {
    return input_or_attribute(node, 1, "axes").value_or(Shape());
  }
  return std::nullopt;
}

}  // namespace

bool keeps_rows_apart(const Operator& op, Node& node, const Tensor& result, bool from_shape) {
  static const std::set<std::string_view> by_row = {
      "Conv",          "ConvTranspose",      "AveragePool", "GlobalAveragePool", "MaxPool",
      "GlobalMaxPool", "BatchNormalization", "Identity",    "Dropout",           "Cast",
      "CastLike"};
  if (result.rank() == 0 || result.shape[0] != 1) {
    return false;
  }
  // A matrix with other rows than these would fit no later weights.
  if (from_shape || (op.name == "Reshape" && result.rank() == 2)) {
    return op.name == "Reshape" && result.rank() == 2;
  }
  if (op.name.ends_with("Softmax") && result.head.empty()) {
    return softmax_axes(node, result.rank())[0] > 0;
  }
  if (is_elementwise(op) || by_row.contains(op.name)) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (node.has_input(i) && !node.input(i).is_constant() &&
          node.input(i).rank() != result.rank()) {
        return false;
      }
    }
    return true;
  }
  if (op.name == "Gemm" || op.name == "MatMul") {
    const bool adds_constant = !node.has_input(2) || node.input(2).is_constant();
    return node.input(1).is_constant() && node.input(1).rank() <= 2 && node.input(0).rank() >= 2 &&
           adds_constant && node.integer("transA").value_or(0) == 0;
  }
  if (op.name == "Flatten") {
    return node.integer("axis").value_or(1) == 1;
  }
  if (op.name == "Transpose") {
    return node.integers("perm").value_or(Shape{1})[0] == 0;
  }
  const Shape target = op.name == "Reshape" ? node.constant_integers(1) : Shape{1};
  return target[0] <= 0 && std::count(target.begin() + 1, target.end(), -1) == 0;
}

bool keeps_fixed_rows_apart(const Operator& op, Node& node, const Tensor& result, bool from_shape) {
  if (from_shape || result.rank() == 0 || result.shape[0] != 1) {
    return false;
  }
  if (op.name == "Reshape") {
    const Index first = node.constant_integers(1)[0];
    return first <= 0 || first == node.reading().fixed_batch;
  }
  const std::optional<Shape> axes = axes_acted_on(op, node);
  if (!axes) {
    return keeps_rows_apart(op, node, result, false);
  }
  const Index rank = op.name == "Unsqueeze" ? result.rank() : node.input(0).rank();
  return !axes->empty() && !marked_axes(*axes, rank)[0];
}

}  // namespace kinkbound::io
