// Operators that work element by element and are affine.
#include <cmath>

#include "base/require.hpp"
#include "io/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

Tensor read_sum(Node& node) {
  Tensor sum = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) {
    sum = added(sum, node.input(i));
  }
  return sum;
}

Tensor read_add(Node& node) { return added(node.input(0), node.input(1)); }
Tensor read_neg(Node& node) { return scaled(node.input(0), scalar(-1)); }
Tensor read_sub(Node& node) { return added(node.input(0), scaled(node.input(1), scalar(-1))); }

Tensor read_mul(Node& node) {
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  require(left.is_constant() || right.is_constant(),
          "both factors depend on the input, so the product is not affine");
  return right.is_constant() ? scaled(left, right) : scaled(right, left);
}

Tensor constant_quotient(const Tensor& dividend, const Tensor& divisor) {
  const Shape shape = broadcast_shape(dividend.shape, divisor.shape);
  const Tensor top = broadcast(dividend, shape);
  const Tensor bottom = broadcast(divisor, shape);
  Matrix quotients(top.size(), 1);
  bool rounded = top.offset.rounded() || bottom.offset.rounded();
  for (Index i = 0; i < top.size(); ++i) {
    const double a = top.values()[i];
    const double b = bottom.values()[i];
    require(b != 0, "it divides by zero");
    quotients(i) = is_float(top.element) ? a / b : std::trunc(a / b);
    rounded = rounded || (is_float(top.element) && std::fma(quotients(i), b, -a) != 0);
  }
  return Tensor::constant(shape, top.element, std::move(quotients), rounded);
}

Tensor read_div(Node& node) {
  const Tensor& dividend = node.input(0);
  return dividend.is_constant() ? constant_quotient(dividend, node.constant(1))
                                : scaled(dividend, constant_quotient(scalar(1), node.constant(1)));
}

}  // namespace

std::span<const Operator> arithmetic_operators() {
  static constexpr Operator kTable[] = {
      {"Add", Role::affine, 2, read_add}, {"Sub", Role::affine, 2, read_sub},
      {"Mul", Role::affine, 2, read_mul}, {"Div", Role::affine, 2, read_div},
      {"Neg", Role::affine, 1, read_neg}, {"Sum", Role::affine, kAnyInputs, read_sum}};
  return kTable;
}

}  // namespace kinkbound::io
