// Operators that make hidden units, and output heads.
#include <cmath>
#include <limits>

#include "formats/containers/file.hpp"
#include "formats/onnx/constants.hpp"
#include "formats/onnx/curve.hpp"
#include "formats/onnx/operators.hpp"
#include "lower/activation_names.hpp"
#include "lower/head.hpp"

namespace kinkbound::io {
namespace {

Formula fixed(double value) {
  require(std::isfinite(value), "a constant is NaN, or infinite where it sets a limit");
  return Formula::constant(value);
}

Tensor applied(const Node& node, const std::function<Formula(const Formula&)>& function) {
  return nonlinear_step(node, {node.input(0)}, [&](Formulas x) { return function(x[0]); });
}

Formula by_side(const Formula& x, const Formula& if_positive, const Formula& otherwise) {
  return chosen(by_sign(x, 0, 1, 1), if_positive, otherwise);
}

Formula elu_formula(const Formula& x, double alpha) {
  return by_side(x, x, fixed(alpha) * (gated(kExp, x) - fixed(1)));
}

Tensor left_out_as_head(const Node& node, const std::string& step) {
  Tensor logits = settled(node.input(0), node.reading());
  logits.head.push_back(step);
  return logits;
}

// Whether the node comes after the hidden layers, rather than making one or adding a step to one.
bool is_head(const Node& node, bool (Formula::*continues)() const) {
  const Tensor& tensor = node.input(0);
  const Reading& reading = node.reading();
  if (!tensor.is_constant() && !reading.multiplies_out() && !reading.at_end &&
      tensor.head.empty()) {
    return false;
  }
  return node.graph().follows_units(tensor) || !tensor.head.empty() ||
         (tensor.curve && !all_formulas(tensor, continues));
}

Tensor read_relu(Node& node) {
  return is_head(node, &Formula::is_piecewise_linear)
             ? left_out_as_head(node, node.op())
             : applied(node, [](const Formula& x) { return by_side(x, x, fixed(0)); });
}

Tensor through_gate(const Node& node, Gate gate) {
  return applied(node, [&](const Formula& x) { return gated(gate, x); });
}

Tensor read_gate(Node& node) {
  return through_gate(node, activation_called(node.op(), Dialect::onnx));
}

Tensor read_gate_or_head(Node& node) {
  return is_head(node, &Formula::is_polynomial) ? left_out_as_head(node, node.op())
                                                : read_gate(node);
}

Tensor read_erf(Node& node) { return through_gate(node, kErf); }

Tensor read_exp(Node& node) {
  return node.input(0).is_constant()
             ? worked_out(
                   {node.input(0)}, [](Numbers x) { return std::exp(x[0]); }, is_never_exact)
             : read_gate(node);
}

Tensor read_log(Node& node) { return applied(node, logarithm_of); }

Tensor read_log1p(Node& node) {
  return applied(node, [](const Formula& x) { return logarithm_of(x + fixed(1)); });
}

Tensor read_expm1(Node& node) {
  return applied(node, [](const Formula& x) { return gated(kExp, x) - fixed(1); });
}

Tensor read_softmax(Node& node) {
  const Tensor& tensor = node.input(0);
  const Shape axes = softmax_axes(node, tensor.rank());
  if (!tensor.is_constant() && (node.reading().at_end || !tensor.head.empty())) {
    return left_out_as_head(node, softmax_step(node.op(), tensor.shape, axes));
  }
  return node.result(node.graph().softmax(node.operand(0), axes, node.op() == "LogSoftmax"));
}

// These are never a step of another activation.
Tensor read_by_name(Node& node) {
  return node.result(node.graph().activate(
      node.operand(0), std::string(activation_called(node.op(), Dialect::onnx))));
}

Tensor read_abs(Node& node) {
  return applied(node, [](const Formula& x) { return x * by_sign(x, -1, 0, 1); });
}

Tensor read_leaky_relu(Node& node) {
  const Formula slope = fixed(node.real("alpha").value_or(0.01F));
  return applied(node, [&](const Formula& x) { return by_side(x, x, slope * x); });
}

Tensor read_prelu(Node& node) {
  return nonlinear_step(
      node,
      {node.input(0), node.result(node.graph().widened(node.constant(1), node.input(0).shape))},
      [](Formulas x) { return by_side(x[0], x[0], x[1] * x[0]); });
}

Tensor read_elu(Node& node) {
  const double alpha = node.real("alpha").value_or(1);
  return applied(node, [&](const Formula& x) { return elu_formula(x, alpha); });
}

Tensor read_selu(Node& node) {
  const double alpha = node.real("alpha").value_or(1.67326319217681884765625);
  const Formula gamma = fixed(node.real("gamma").value_or(1.05070102214813232421875));
  return applied(node, [&](const Formula& x) { return gamma * elu_formula(x, alpha); });
}

Tensor read_celu(Node& node) {
  const double alpha = node.real("alpha").value_or(1);
  require(alpha > 0 && std::isfinite(alpha), "its alpha is {}, but must be positive", alpha);
  const Formula inverse = Formula::constant(1 / Rational(alpha));
  return applied(node,
                 [&](const Formula& x) { return fixed(alpha) * elu_formula(inverse * x, 1); });
}

Tensor read_gelu(Node& node) {
  const std::string form = node.text("approximate").value_or("none");
  require(form == "none" || form == "tanh", "the approximation {} is unknown", in_quotes(form));
  return through_gate(node, form == "tanh" ? "gelu_tanh" : "gelu");
}

Tensor read_gelu_with_bias(Node& node) {
  const Gate gate = node.op() == "FastGelu" ? "gelu_tanh" : "gelu";
  Tensor input = node.input(0);
  if (node.has_input(1)) {
    input = node.result(node.graph().add(settled(input, node.reading()), node.constant(1)));
  }
  return nonlinear_step(node, {input}, [&](Formulas x) { return gated(gate, x[0]); });
}

Tensor swish(Node& node, double default_alpha) {
  const Formula alpha = fixed(node.real("alpha").value_or(default_alpha));
  return applied(node, [&](const Formula& x) { return x * gated(kSigmoid, alpha * x); });
}

Tensor read_swish(Node& node) { return swish(node, 1); }
Tensor read_quick_gelu(Node& node) { return swish(node, 1.702F); }

// No standard operator, but tf2onnx has written it.
Tensor read_erfc(Node& node) {
  return applied(node, [](const Formula& x) { return fixed(1) - gated(kErf, x); });
}

// An attribute before opset 11, and an input since.
Tensor clip_limit(Node& node, size_t input, std::string_view attribute, double none) {
  Tensor limit = node.has_input(input) ? reshaped(node.constant(input), {})
                                       : scalar(node.real(attribute).value_or(none));
  if (limit.constants()[0] == std::copysign(std::numeric_limits<float>::max(), none)) {
    node.reading().assume("a Clip at the largest float is taken as no limit");
    return scalar(none);
  }
  return limit;
}

Tensor read_clip(Node& node) {
  const Tensor low = clip_limit(node, 1, "min", -HUGE_VAL);
  const Tensor high = clip_limit(node, 2, "max", HUGE_VAL);
  Tensor result = node.input(0);
  if (result.is_constant()) {
    return worked_out({result, low, high},
                      [](Numbers x) { return std::min(std::max(x[0], x[1]), x[2]); });
  }
  if (low.constants()[0] != -HUGE_VAL) {
    result = nonlinear_step(node, {result, low}, [](Formulas x) { return greater_of(x[0], x[1]); });
  }
  if (high.constants()[0] != HUGE_VAL) {
    result = nonlinear_step(node, {result, high}, [](Formulas x) { return lesser_of(x[0], x[1]); });
  }
  return result;
}

// The breakpoints -beta / alpha and (1 - beta) / alpha would be rounded. Alpha times a float32
// weight is not, so alpha and beta go into the layer.
Tensor read_hard_sigmoid(Node& node) {
  const Formula alpha = fixed(node.real("alpha").value_or(0.2F));
  const Formula beta = fixed(node.real("beta").value_or(0.5));
  return applied(node, [&](const Formula& x) {
    Formula ramp = alpha * x + beta;
    if (ramp.is_polynomial()) {
      ramp.frame = ramp.cells[0].plain;
    }
    return lesser_of(greater_of(ramp, fixed(0)), fixed(1));
  });
}

bool is_smooth_unit(std::string_view name) {
  try {
    const Activation activation = Activation::named(name);
    return !activation.is_piecewise_linear() && !activation.is_elementary();
  } catch (const InputError&) {
    return false;  // it takes several nodes
  }
}

}  // namespace

std::span<const Operator> activation_operators() {
  static constexpr Operator kTable[] = {
      {"Relu", Role::head, 1, read_relu},
      {"Tanh", Role::head, 1, read_gate_or_head},
      {"Sigmoid", Role::head, 1, read_gate_or_head},
      {"Softmax", Role::head, 1, read_softmax, true},
      {"LogSoftmax", Role::head, 1, read_softmax, true},
      {"Abs", Role::activation, 1, read_abs},
      {"LeakyRelu", Role::activation, 1, read_leaky_relu},
      {"PRelu", Role::activation, 2, read_prelu},
      {"Clip", Role::activation, 3, read_clip, true},
      {"HardSigmoid", Role::activation, 1, read_hard_sigmoid},
      {"Elu", Role::activation, 1, read_elu},
      {"Selu", Role::activation, 1, read_selu},
      {"Celu", Role::activation, 1, read_celu},
      {"Exp", Role::activation, 1, read_exp},
      {"Log", Role::activation, 1, read_log},
      {"Log1p", Role::activation, 1, read_log1p},
      {"Expm1", Role::activation, 1, read_expm1},
      {"Erf", Role::activation, 1, read_erf},
      {"Erfc", Role::activation, 1, read_erfc},
      {"Gelu", Role::activation, 1, read_gelu},
      {"Swish", Role::activation, 1, read_swish},
      {"com.microsoft.Gelu", Role::activation, 1, read_gelu_with_bias},
      {"com.microsoft.BiasGelu", Role::activation, 2, read_gelu_with_bias},
      {"com.microsoft.FastGelu", Role::activation, 2, read_gelu_with_bias},
      {"com.microsoft.QuickGelu", Role::activation, 1, read_quick_gelu}};
  // Of two rows with one name, the first counts.
  static const std::vector<Operator> all = [] {
    std::vector<Operator> operators(std::begin(kTable), std::end(kTable));
    for (const auto& [theirs, ours] : spellings(Dialect::onnx)) {
      operators.push_back(is_smooth_unit(ours) ? Operator{theirs, Role::activation, 1, read_gate}
                                               : Operator{theirs, Role::joint, 1, read_by_name});
    }
    return operators;
  }();
  return all;
}

}  // namespace kinkbound::io
