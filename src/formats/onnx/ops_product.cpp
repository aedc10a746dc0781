// Matrix products.
#include "base/require.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/products.hpp"

namespace kinkbound::io {
namespace {

/// Two that depend on the input become nodes.
std::vector<shaped::Tensor> factors_of(const Node& node) {
  if (!node.has_input(1)) {
    return {node.input(0)};
  }
  if (node.input(0).is_constant() || node.input(1).is_constant()) {
    return {node.input(0), node.input(1)};
  }
  return {node.operand(0), node.operand(1)};
}

shaped::Tensor product_of_inputs(const Node& node, shaped::Mirrors mirrors) {
  static_cast<void>(node.input(1));
  const std::vector<shaped::Tensor> factors = factors_of(node);
  return shaped::matrix_product(node.graph(), factors[0], factors[1], mirrors);
}

Tensor read_matmul(Node& node) { return node.result(product_of_inputs(node, {})); }

Tensor read_einsum(Node& node) {
  return node.result(
      shaped::einsum(node.graph(), node.text("equation").value_or(""), factors_of(node)));
}

Tensor read_gemm(Node& node) {
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  // Before opset 29 only exporters' slips have other ranks, and those are one row.
  const bool stacks =
      node.reading().opset >= 29 || (left.rank() > 0 && left.size() == left.shape.back());
  require((left.rank() == 2 || stacks) && right.rank() == 2,
          "the shapes {} and {} are not both matrices", shape_text(left.shape),
          shape_text(right.shape));
  shaped::TensorGraph& graph = node.graph();
  const shaped::Tensor product = product_of_inputs(
      node, {node.integer("transA").value_or(0) != 0, node.integer("transB").value_or(0) != 0});
  const shaped::Tensor sum = graph.multiply(product, scalar(node.real("alpha").value_or(1)));
  const Tensor beta = scalar(node.real("beta").value_or(1));
  return node.result(
      node.has_input(2)
          ? graph.add(sum, graph.widened(graph.multiply(node.input(2), beta), sum.shape))
          : sum);
}

}  // namespace

std::span<const Operator> product_operators() {
  static constexpr Operator kTable[] = {{"Gemm", Role::layer, 3, read_gemm},
                                        {"MatMul", Role::layer, 2, read_matmul},
                                        {"Einsum", Role::layer, 2, read_einsum}};
  return kTable;
}

}  // namespace kinkbound::io
