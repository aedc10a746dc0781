// Products of matrices.
#include <algorithm>

#include "formats/aten/operators.hpp"
#include "lower/products.hpp"

namespace kinkbound::io::aten {
namespace {

/// All but matmul take operands of fixed ranks, and so tell which shape the input has.
Tensor checked_product(const Call& call, const Tensor& left, const Tensor& right) {
  static const std::map<std::string_view, std::pair<size_t, size_t>> ranks{
      {"mm", {2, 2}},  {"addmm", {2, 2}},   {"mv", {2, 1}},  {"addmv", {2, 1}},
      {"bmm", {3, 3}}, {"baddbmm", {3, 3}}, {"dot", {1, 1}}, {"vdot", {1, 1}}};
  const auto found = ranks.find(call.name);
  require(found == ranks.end() || found->second == std::pair(left.rank(), right.rank()),
          "shapes do not match: {} and {}", shape_text(left.shape), shape_text(right.shape));
  return matrix_product(call.graph, left, right);
}

Value matmul(const Call& call) {
  return fresh(checked_product(call, call.self(), call.tensor("other")));
}

Value addmm(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor product = checked_product(call, call.tensor("mat1"), call.tensor("mat2"));
  require(shaped::broadcast_shape(call.self().shape, product.shape) == product.shape,
          "shapes do not match: it adds {} to {}", shape_text(call.self().shape),
          shape_text(product.shape));
  const Tensor shift = graph.multiply(call.self(), scalar(call.number("beta", 1)));
  return fresh(graph.add(graph.multiply(product, scalar(call.number("alpha", 1))), shift));
}

Value linear(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor weight = call.tensor("weight");
  const Tensor product = weight.rank() == 2 && weight.is_constant()
                             ? graph.dense(call.self(), weight)
                             : matrix_product(graph, call.self(), weight, {.second = true});
  return fresh(call["bias"].is_none() ? product : graph.add(product, call.tensor("bias")));
}

Value bilinear(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor weight = call.tensor("weight");
  const Tensor second = call.tensor("other");
  require(weight.rank() == 3 && second.rank() > 0, "shapes do not match: {} and {}",
          shape_text(weight.shape), shape_text(second.shape));
  const Tensor rows = graph.dense(second, reshaped(weight, {-1, weight.shape[2]}));
  const Tensor products =
      matrix_product(graph, reshaped(rows, {-1, weight.shape[0], weight.shape[1]}),
                     reshaped(call.self(), {-1, weight.shape[1], 1}));
  Shape shape = second.shape;
  shape.back() = weight.shape[0];
  const Tensor result = reshaped(products, shape);
  return fresh(call["bias"].is_none() ? result : graph.add(result, call.tensor("bias")));
}

Value outer(const Call& call) {
  require(call.self().rank() == 1 && call.tensor("other").rank() == 1,
          "shapes do not match: it takes two vectors");
  return fresh(call.graph.multiply(reshaped(call.self(), {-1, 1}), call.tensor("other")));
}

Value einsum(const Call& call) {
  const std::vector<Value>& items = call["self"].items();
  std::vector<Tensor> operands;
  std::ranges::transform(items, std::back_inserter(operands), &Value::tensor);
  const Tensor result = shaped::einsum(call.graph, call.text("equation", ""), operands);
  return items.size() == 1
             ? perhaps_viewed(items[0], result)
             : fresh(conformed(call.graph, result, call["self"].type()), call["self"].type());
}

}  // namespace

Operators product_operators() {
  return {
      {"linear", "self|input weight bias", linear, kByVector | kPromotes},
      {"matmul mm mv bmm dot vdot", "self other|mat2|vec|tensor", matmul, kPromotes},
      {"addmm addmv baddbmm", "self mat1|mat|batch1 mat2|vec|batch2 beta alpha", addmm, kPromotes},
      {"bilinear", "self|input1 other|input2 weight bias", bilinear},
      {"outer", "self other|vec2", outer, kPromotes},
      {"einsum", "equation self|tensors path", einsum}};
}

}  // namespace kinkbound::io::aten
