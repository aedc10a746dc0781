#include "formats/onnx/stand_in.hpp"

#include "base/require.hpp"
#include "formats/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

bool keeps_first_shape(std::string_view name) {
  static const std::set<std::string_view> names = {"Bernoulli",
                                                   "Cast",
                                                   "CastLike",
                                                   "Dropout",
                                                   "GroupNormalization",
                                                   "Hardmax",
                                                   "InstanceNormalization",
                                                   "LRN",
                                                   "LayerNormalization",
                                                   "MeanVarianceNormalization",
                                                   "RMSNormalization",
                                                   "RandomNormalLike",
                                                   "RandomUniformLike"};
  return names.contains(name);
}

void replace_by_zeros(Node& node, size_t input) {
  const Tensor& tensor = node.input(input);
  if (!tensor.is_constant()) {
    node.replace_input(
        input, Tensor::constant(tensor.shape, tensor.element, Matrix::Zero(tensor.size(), 1)));
  }
}

}  // namespace

Tensor stand_in(Shape shape, shaped::TensorGraph& graph) {
  Places nothing(element_count(shape), -1);
  return {graph.select(graph.input(), {std::move(shape), std::move(nothing)}), Element::f32};
}

bool has_shape_rule(std::string_view name) {
  return keeps_first_shape(name) || (find_operator(name) != nullptr && name != "NonZero");
}

Shape result_shape(std::string_view name, Node& node) {
  if (keeps_first_shape(name)) {
    require(node.output_index() == 0, "only its first output is read");
    return node.input(0).shape;
  }
  const Operator& op = *find_operator(name);
  if (is_elementwise(op)) {
    Shape shape;
    for (size_t i = 0; i < node.input_count(); ++i) {
      shape = node.has_input(i) ? broadcast_shape(shape, node.input(i).shape) : shape;
    }
    return shape;
  }
  // The operator itself knows best. These inputs are values, so zeros give the same shape.
  if (op.role == Role::constant) {
    replace_by_zeros(node, 0);
  }
  for (size_t i = 1; op.role == Role::layer && i < node.input_count(); ++i) {
    if (node.has_input(i)) {
      replace_by_zeros(node, i);
    }
  }
  const Tensor result = op.read(node);
  node.require_attributes_understood();
  return result.shape;
}

}  // namespace kinkbound::io
