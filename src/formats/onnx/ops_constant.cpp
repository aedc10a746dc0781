// Constants, the shapes of tensors as constants, and changes of number type.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "formats/onnx/number_formats.hpp"
#include "formats/onnx/operators.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace kinkbound::io {
namespace {

template <typename Number>
Tensor constant_list(const std::vector<Number>& numbers, Element element, bool rounded = false) {
  Matrix values(numbers.size(), 1);
  std::ranges::copy(numbers, values.data());
  return Tensor::constant({std::ssize(numbers)}, element, std::move(values), rounded);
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

Tensor read_shape(Node& node) {
  const Tensor& tensor = node.input(0);
  const auto clamped = [&](Index axis) {
    return std::clamp<Index>(axis < 0 ? axis + tensor.rank() : axis, 0, tensor.rank());
  };
  const Index start = clamped(node.integer("start").value_or(0));
  const Index end = std::max(start, clamped(node.integer("end").value_or(tensor.rank())));
  return constant_list(Shape(tensor.shape.begin() + start, tensor.shape.begin() + end),
                       Element::i64);
}

Tensor read_size(Node& node) {
  return reshaped(constant_list(Shape{node.input(0).size()}, Element::i64), {});
}

Tensor read_constant_of_shape(Node& node) {
  const Tensor value = node.tensor("value").value_or(constant_list(Shape{0}, Element::f32));
  const Shape shape = node.constant_integers(0);
  element_count(shape);
  return {node.graph().widened(reshaped(value, {}), shape), value.element};
}

Tensor read_range(Node& node) {
  const Element element = node.input(0).element;
  const double start = node.constant_number(0);
  const double step = node.constant_number(2);
  require(step != 0, "its step is 0");
  const double steps = (node.constant_number(1) - start) / step;
  const double count = std::max(std::ceil(steps), 0.0);
  require(count <= kMostGraphValues, "it makes {} values, over the limit of {}", count,
          kMostGraphValues);
  require(count == std::max(std::ceil(rounded_to(element, steps)), 0.0),
          "its length depends on the runtime's rounding: store it as a constant");
  std::vector<double> values(static_cast<size_t>(count));
  bool rounded = node.input(0).rounded || node.input(2).rounded;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = start + static_cast<double>(i) * step;
    rounded = rounded || rounded_to(element, values[i]) != values[i];
  }
  return constant_list(values, element, rounded);
}

template <typename Convert>
Tensor converted_constant(const Tensor& tensor, Element target, const Convert& convert) {
  require(tensor.is_constant(), "a cast to integers or booleans is not affine");
  Matrix values(tensor.size(), 1);
  std::ranges::transform(tensor.constants(), values.data(), convert);
  return Tensor::constant(tensor.shape, target, std::move(values), tensor.rounded);
}

Tensor cast_to_integers(const Tensor& tensor, Element target) {
  const IntegerRange range = integer_range(target);
  require(target != kNarrowElement, "a cast to this type is not read");
  return converted_constant(tensor, target, [&](double value) {
    const double whole = std::trunc(rounded_to(tensor.element, value));
    require(range.least <= whole && whole <= range.most, "{} is outside the range of the new type",
            value);
    return whole;
  });
}

Tensor cast_to(Node& node, Element target) {
  node.ignore("saturate");  // these two are for 8-bit floats only
  node.ignore("round_mode");
  Tensor tensor = node.input(0);
  if (!is_float(target)) {
    return cast_to_integers(tensor, target);
  }
  if (tensor.is_constant()) {
    return converted_constant(tensor, target, [&](double v) { return rounded_to(target, v); });
  }
  if (significant_bits(target) < significant_bits(tensor.element)) {
    node.reading().assume("a Cast to a shorter float is taken as exact");
  }
  tensor.element = target;
  return tensor;
}

Tensor read_cast(Node& node) {
  constexpr Index kBoolean = 9;  // in TensorProto.DataType
  const Index type = node.integer("to").value_or(0);
  if (type == kBoolean) {
    return converted_constant(node.input(0), Element::u8, [](double v) { return v != 0 ? 1 : 0; });
  }
  return cast_to(node, onnx_element(type));
}

Tensor read_cast_like(Node& node) {
  const Element target = node.input(1).element;
  if (target == Element::u8) {  // bytes or booleans, which agree only on 0 and 1
    return converted_constant(node.input(0), target, [](double value) {
      require(value == 0 || value == 1, "a cast of {} to this type is not read: use Cast", value);
      return value;
    });
  }
  const Tensor& tensor = node.input(0);
  if (tensor.is_constant() && !is_float(target)) {
    const auto is_stored = [&](double value) { return rounded_to(tensor.element, value) == value; };
    require(!tensor.rounded && std::ranges::all_of(tensor.constants(), is_stored),
            "its result depends on the runtime's rounding: use Cast");
  }
  return cast_to(node, target);
}

}  // namespace

std::span<const Operator> constant_operators() {
  static constexpr Operator kTable[] = {
      {"Constant", Role::affine, 0, read_constant},
      {"Cast", Role::relabel, 1, read_cast, true},
      {"CastLike", Role::relabel, 2, read_cast_like, true},
      {"Shape", Role::relabel, 1, read_shape, true},
      {"Size", Role::relabel, 1, read_size, true},
      {"ConstantOfShape", Role::affine, 1, read_constant_of_shape},
      {"Range", Role::affine, 3, read_range}};
  return kTable;
}

}  // namespace kinkbound::io
