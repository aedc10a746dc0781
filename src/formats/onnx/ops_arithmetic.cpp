// Arithmetic and comparisons, element by element: on constants, on affine tensors, and as steps
// of an activation.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "formats/onnx/constants.hpp"
#include "formats/onnx/curve.hpp"
#include "formats/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

std::vector<Tensor> first_inputs(const Node& node, size_t count) {
  std::vector<Tensor> inputs(count);
  for (size_t i = 0; i < count; ++i) {
    inputs[i] = node.input(i);
  }
  return inputs;
}

bool all_constant(const std::vector<Tensor>& operands) {
  return std::ranges::all_of(operands, &Tensor::is_constant);
}

Tensor sum_of(const Node& node, const Tensor& left, const Tensor& right) {
  const std::vector<Tensor> operands = {left, right};
  if (on_one_curve(operands)) {
    // Two activations of one tensor whose sum is no activation are two groups of units.
    const bool separable = left.curve && right.curve && can_settle(left) && can_settle(right);
    try {
      Tensor sum = affine_step(node, operands, [](Formulas x) { return x[0] + x[1]; });
      if (!separable || can_settle(sum)) {
        return sum;
      }
    } catch (const InputError&) {
      if (!separable) {
        throw;
      }
    }
  }
  // Certificates name the units in this order.
  const Tensor second = settled(right, node.reading());
  return {node.graph().add(settled(left, node.reading()), second), left.element};
}

Tensor scaled(const Node& node, const Tensor& tensor, const Tensor& factors) {
  return {node.graph().multiply(settled(tensor, node.reading()), factors), tensor.element};
}

Tensor times_constant(const Node& node, const Tensor& tensor, const Tensor& factors) {
  const std::vector<Tensor> operands = {tensor, factors};
  return on_one_curve(operands)
             ? affine_step(node, operands, [](Formulas x) { return x[0] * x[1]; })
             : scaled(node, tensor, factors);
}

Tensor difference_of(const Node& node, const Tensor& left, const Tensor& right) {
  return sum_of(node, left, times_constant(node, right, scalar(-1)));
}

Tensor constant_quotient(const Tensor& dividend, const Tensor& divisor) {
  return worked_out(
      {dividend, divisor}, [](Numbers x) { return x[0] / x[1]; },
      [](Numbers x, double quotient) { return std::fma(quotient, x[1], -x[0]) == 0; });
}

Tensor quotient_of(const Node& node, const Tensor& dividend, const Tensor& divisor) {
  require(std::ranges::count(divisor.constants(), 0.0) == 0, "it divides by zero");
  if (dividend.is_constant()) {
    return constant_quotient(dividend, divisor);
  }
  const std::vector<Tensor> operands = {dividend, divisor};
  if (!on_one_curve(operands)) {
    return scaled(node, dividend, constant_quotient(scalar(1), divisor));
  }
  return affine_step(node, operands, [](Formulas x) {
    return x[0] * Formula::constant(1 / x[1].cells[0].plain[0]);
  });
}

Tensor read_add(Node& node) { return sum_of(node, node.input(0), node.input(1)); }
Tensor read_sub(Node& node) { return difference_of(node, node.input(0), node.input(1)); }
Tensor read_neg(Node& node) { return times_constant(node, node.input(0), scalar(-1)); }

Tensor read_div(Node& node) {
  const std::vector<Tensor> operands = first_inputs(node, 2);
  if (operands[1].curve && on_one_curve(operands)) {
    return nonlinear_step(node, operands, [](Formulas x) { return x[0] / x[1]; });
  }
  return quotient_of(node, operands[0], node.constant(1));
}

Tensor read_reciprocal(Node& node) {
  if (node.input(0).curve) {
    return nonlinear_step(node, {scalar(1), node.input(0)}, [](Formulas x) { return x[0] / x[1]; });
  }
  Tensor inverse = quotient_of(node, scalar(1), node.constant(0));
  inverse.element = node.input(0).element;
  return inverse;
}

Tensor read_sum(Node& node) {
  Tensor sum = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) {
    sum = sum_of(node, sum, node.input(i));
  }
  return sum;
}

Tensor read_mean(Node& node) {
  return quotient_of(node, read_sum(node), scalar(static_cast<double>(node.input_count())));
}

Tensor read_mul(Node& node) {
  const Tensor& left = node.input(0);
  const Tensor& right = node.input(1);
  if (left.is_constant() || right.is_constant()) {
    return right.is_constant() ? times_constant(node, left, right)
                               : times_constant(node, right, left);
  }
  return nonlinear_step(node, {left, right}, [](Formulas x) { return x[0] * x[1]; });
}

Tensor scaler_list(Node& node, const char* name) {
  const std::vector<double> list = node.reals(name).value_or(std::vector<double>());
  require(!list.empty(), "the attribute '{}' is missing", name);
  require_finite_values(list, name);
  const Shape& shape = node.input(0).shape;
  require(list.size() == 1 ||
              (std::ssize(list) == (shape.empty() ? 1 : shape.back()) && shape.size() <= 2),
          "its '{}' does not fit the shape {}", name, shape_text(shape));
  Matrix values(list.size(), 1);
  std::ranges::copy(list, values.data());
  return Tensor::constant({std::ssize(list)}, Element::f32, std::move(values));
}

Tensor read_scaler(Node& node) {
  const Tensor centred = difference_of(node, node.input(0), scaler_list(node, "offset"));
  return times_constant(node, centred, scaler_list(node, "scale"));
}

Tensor read_pow(Node& node) {
  if (node.input(0).is_constant()) {
    return worked_out(
        {node.input(0), node.constant(1)}, [](Numbers x) { return std::pow(x[0], x[1]); },
        is_never_exact);
  }
  return nonlinear_step(node, {node.input(0), node.constant(1)}, [](Formulas x) {
    const Rational power = x[1].cells[0].plain[0];
    if (power.get_den() != 1 || std::abs(power.get_d() - 2) > 1) {
      refuse_unknown_function();
    }
    Formula product = x[0];
    for (int done = 1; done < power; ++done) {
      product = product * x[0];
    }
    return product;
  });
}

Tensor read_sqrt(Node& node) {
  return worked_out(
      {node.constant(0)}, [](Numbers x) { return std::sqrt(x[0]); },
      [](Numbers x, double root) { return std::fma(root, root, -x[0]) == 0; });
}

Tensor read_floor(Node& node) {
  return worked_out({node.constant(0)}, [](Numbers x) { return std::floor(x[0]); });
}

Tensor read_ceil(Node& node) {
  return worked_out({node.constant(0)}, [](Numbers x) { return std::ceil(x[0]); });
}

double floored_remainder(Numbers x) {
  const double rest = std::fmod(x[0], x[1]);
  return rest != 0 && (rest < 0) != (x[1] < 0) ? rest + x[1] : rest;
}

Tensor read_mod(Node& node) {
  const std::vector<Tensor> operands = {node.constant(0), node.constant(1)};
  return node.integer("fmod").value_or(0) == 0
             ? worked_out(operands, floored_remainder, is_never_exact)
             : worked_out(operands, [](Numbers x) { return std::fmod(x[0], x[1]); });
}

// Max for a sign of 1, and Min for -1. If one operand is a constant, it is `right`.
template <int Sign>
Tensor extreme_of(const Node& node, const Tensor& left, const Tensor& right) {
  const std::vector<Tensor> operands = {left, right};
  if (all_constant(operands)) {
    return worked_out(operands, [](Numbers x) { return Sign * x[0] > Sign * x[1] ? x[0] : x[1]; });
  }
  const Step step = [](Formulas x) { return (Sign > 0 ? greater_of : lesser_of)(x[0], x[1]); };
  if (right.is_constant() && right.size() == 1 && right.constants()[0] == -Sign * HUGE_VAL) {
    return reshaped(left, broadcast_shape(left.shape, right.shape));
  }
  if (right.is_constant() || on_one_curve(operands)) {
    return nonlinear_step(node, operands, step);
  }
  if (!node.reading().multiplies_out()) {
    const Tensor second = settled(right, node.reading());
    const Tensor first = settled(left, node.reading());
    return {Sign > 0 ? node.graph().maximum(first, second) : node.graph().minimum(first, second),
            left.element};
  }
  const Tensor excess = nonlinear_step(node, {difference_of(node, left, right), scalar(0)}, step);
  return sum_of(node, excess, right);
}

template <int Sign>
Tensor read_extreme(Node& node) {
  Tensor result = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) {
    result = result.is_constant() ? extreme_of<Sign>(node, node.input(i), result)
                                  : extreme_of<Sign>(node, result, node.input(i));
  }
  return result;
}

// The three numbers are the results for less, equal and greater. On a curve, a truth value keeps
// the float type of its operands.
template <int Less, int Equal, int Greater>
Tensor comparison(const Node& node, const Tensor& left, const Tensor& right) {
  if (all_constant({left, right})) {
    return worked_out({left, right}, [](Numbers x) -> double {
      constexpr int kResults[] = {Less, Equal, Greater};
      return kResults[(x[0] >= x[1] ? 1 : 0) + (x[0] > x[1] ? 1 : 0)];
    });
  }
  return nonlinear_step(node, {left, right},
                        [](Formulas x) { return by_sign(x[0] - x[1], Less, Equal, Greater); });
}

Tensor as_truth(Tensor tensor) {
  tensor.element = tensor.is_constant() ? Element::u8 : tensor.element;
  return tensor;
}

template <int Less, int Equal, int Greater>
Tensor read_comparison(Node& node) {
  return as_truth(comparison<Less, Equal, Greater>(node, node.input(0), node.input(1)));
}

Tensor read_sign(Node& node) { return comparison<-1, 0, 1>(node, node.input(0), scalar(0)); }
Tensor read_not(Node& node) {
  return as_truth(comparison<0, 1, 0>(node, node.input(0), scalar(0)));
}

// The network is a function of real numbers.
Tensor read_is_nan(Node& node) {
  const Tensor& tensor = node.input(0);
  return Tensor::constant(tensor.shape, Element::u8, Matrix::Zero(tensor.size(), 1));
}

Tensor read_where(Node& node) {
  const std::vector<Tensor> operands = first_inputs(node, 3);
  if (all_constant(operands)) {
    return worked_out({operands[1], operands[2], operands[0]},
                      [](Numbers x) { return x[2] != 0 ? x[0] : x[1]; });
  }
  if (operands[0].is_constant()) {
    const Tensor mask = comparison<1, 0, 1>(node, operands[0], scalar(0));
    const Tensor others = comparison<0, 1, 0>(node, operands[0], scalar(0));
    const Tensor second = times_constant(node, operands[2], others);
    return sum_of(node, times_constant(node, operands[1], mask), second);
  }
  return nonlinear_step(node, operands,
                        [](Formulas x) { return chosen(by_sign(x[0], 1, 0, 1), x[1], x[2]); });
}

}  // namespace

std::span<const Operator> arithmetic_operators() {
  static constexpr Operator kTable[] = {
      {"Add", Role::affine, 2, read_add},
      {"Sub", Role::affine, 2, read_sub},
      {"Mul", Role::affine, 2, read_mul},
      {"Div", Role::affine, 2, read_div},
      {"Neg", Role::affine, 1, read_neg},
      {"Sum", Role::affine, kAnyInputs, read_sum},
      {"Mean", Role::affine, kAnyInputs, read_mean},
      {"ai.onnx.ml.Scaler", Role::affine, 1, read_scaler},
      {"Reciprocal", Role::affine, 1, read_reciprocal},
      {"Pow", Role::affine, 2, read_pow},
      {"Sqrt", Role::affine, 1, read_sqrt},
      {"Floor", Role::affine, 1, read_floor},
      {"Ceil", Role::affine, 1, read_ceil},
      {"Mod", Role::affine, 2, read_mod},
      {"Max", Role::activation, kAnyInputs, read_extreme<1>, true},
      {"Min", Role::activation, kAnyInputs, read_extreme<-1>, true},
      {"Less", Role::activation, 2, read_comparison<1, 0, 0>},
      {"LessOrEqual", Role::activation, 2, read_comparison<1, 1, 0>},
      {"Equal", Role::activation, 2, read_comparison<0, 1, 0>},
      {"GreaterOrEqual", Role::activation, 2, read_comparison<0, 1, 1>},
      {"Greater", Role::activation, 2, read_comparison<0, 0, 1>},
      {"Sign", Role::activation, 1, read_sign},
      {"IsNaN", Role::affine, 1, read_is_nan},
      {"Not", Role::affine, 1, read_not},
      {"And", Role::affine, 2, read_mul},
      {"Or", Role::affine, 2, read_extreme<1>},
      {"Where", Role::affine, 3, read_where}};
  return kTable;
}

}  // namespace kinkbound::io
