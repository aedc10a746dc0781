// Constants, and changes of number type.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "io/onnx/operators.hpp"
#include "io/onnx/stored_tensor.hpp"

namespace kinkbound::io {
namespace {

template <typename Number>
Tensor constant_list(const std::vector<Number>& numbers, Element element) {
  Matrix values(numbers.size(), 1);
  std::ranges::copy(numbers, values.data());
  return Tensor::constant({std::ssize(numbers)}, element, std::move(values));
}

Tensor read_constant(Node& node) {
  if (const auto tensor = node.tensor("value")) {
    return *tensor;
  }
  if (const auto number = node.real("value_float")) {
    return reshaped(constant_list(std::vector{*number}, Element::f32), {});
  }
  if (const auto number = node.integer("value_int")) {
    return reshaped(constant_list(std::vector{*number}, Element::i64), {});
  }
  if (const auto numbers = node.reals("value_floats")) {
    return constant_list(*numbers, Element::f32);
  }
  if (const auto numbers = node.integers("value_ints")) {
    return constant_list(*numbers, Element::i64);
  }
  refuse("it holds no dense tensor of numbers");
}

struct FloatFormat {
  int digits;
  int max_exponent;
};

FloatFormat float_format(Element element) {
  switch (element) {
    case Element::f32:
      return {24, 127};
    case Element::f16:
      return {11, 15};
    case Element::bf16:
      return {8, 127};
    default:
      return {53, 1023};
  }
}

double rounded_to(FloatFormat format, double value) {
  if (value == 0 || !std::isfinite(value)) {
    return value;
  }
  const int last_place = std::max(std::ilogb(value), 1 - format.max_exponent) - format.digits + 1;
  const double result = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  const bool overflows = result != 0 && std::ilogb(result) > format.max_exponent;
  return overflows ? std::copysign(HUGE_VAL, value) : result;
}

Tensor read_cast(Node& node) {
  node.ignore("saturate");  // for 8-bit floats only
  const Element target = onnx_element(node.integer("to").value_or(0));
  Tensor tensor = node.input(0);
  if (!is_float(target)) {
    require(target == Element::i64 && !is_float(tensor.element),
            "a cast to integers or booleans is not affine");
  } else if (tensor.is_constant()) {
    Matrix values(tensor.size(), 1);
    std::ranges::transform(tensor.values(), values.data(),
                           [&](double value) { return rounded_to(float_format(target), value); });
    return Tensor::constant(tensor.shape, target, std::move(values), tensor.offset.rounded());
  } else if (float_format(target).digits < float_format(tensor.element).digits) {
    node.reading().assume("a Cast to a shorter float is taken as exact");
  }
  tensor.element = target;
  return tensor;
}

}  // namespace

std::span<const Operator> constant_operators() {
  static constexpr Operator kTable[] = {{"Constant", Role::affine, 0, read_constant},
                                        {"Cast", Role::relabel, 1, read_cast, true}};
  return kTable;
}

}  // namespace kinkbound::io
