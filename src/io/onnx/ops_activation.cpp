// Operators that make hidden units, and output heads.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "io/file.hpp"
#include "io/onnx/operators.hpp"

namespace kinkbound::io {
namespace {

Tensor activated_constant(const Tensor& tensor, const std::vector<Activation>& activations) {
  Matrix values(tensor.size(), 1);
  bool rounded = tensor.offset.rounded();
  for (Index i = 0; i < tensor.size(); ++i) {
    const Activation& activation = activations[activations.size() == 1 ? 0 : i];
    values(i) = activation(tensor.values()[i]);
    rounded = rounded || (activation != Activation() && activation != Activation::named("abs"));
  }
  return Tensor::constant(tensor.shape, tensor.element, std::move(values), rounded);
}

Tensor activated(Node& node, const Tensor& tensor, std::vector<Activation> activations) {
  if (tensor.is_constant()) {
    return activated_constant(tensor, activations);
  }
  require(!tensor.has_hidden_terms(),
          "it acts on values that have passed an activation already, which makes 2 hidden layers: "
          "a two-layer network has one");
  if (std::ranges::adjacent_find(activations, std::not_equal_to()) == activations.end()) {
    activations.resize(1);
  }
  std::vector<HiddenGroup>& groups = node.reading().groups;
  groups.push_back({tensor.terms.at(kInput), tensor.offset, std::move(activations)});
  return Tensor::variables(tensor.shape, tensor.element, std::ssize(groups) - 1);
}

Tensor activated(Node& node, const Activation& activation) {
  return activated(node, node.input(0), {activation});
}

Tensor left_out_as_head(const Node& node) {
  Tensor logits = node.input(0);
  logits.head.push_back(node.op());
  return logits;
}

Tensor read_plain(Node& node) { return activated(node, Activation::named(node.op())); }

Tensor read_plain_or_head(Node& node) {
  const Tensor& tensor = node.input(0);
  return tensor.has_hidden_terms() || !tensor.head.empty() ? left_out_as_head(node)
                                                           : read_plain(node);
}

Tensor read_softmax(Node& node) {
  node.ignore("axis");
  require(!node.input(0).is_constant(), "it is read only as the last step of a network");
  return left_out_as_head(node);
}

Tensor read_leaky_relu(Node& node) {
  return activated(node, Activation::leaky_relu(node.real("alpha").value_or(0.01F)));
}

Tensor read_elu(Node& node) {
  return activated(node, Activation::elu(node.real("alpha").value_or(1)));
}

Tensor read_gelu(Node& node) {
  const std::string form = node.text("approximate").value_or("none");
  require(form == "none" || form == "tanh", "the approximation {} is unknown", in_quotes(form));
  return activated(node, Activation::named(form == "tanh" ? "gelu_tanh" : "gelu"));
}

Tensor read_prelu(Node& node) {
  const Tensor slopes = broadcast(node.constant(1), node.input(0).shape);
  if (slopes.offset.rounded()) {
    node.reading().assume("the slopes of PRelu are computed in float64");
  }
  std::vector<Activation> activations;
  std::ranges::transform(slopes.values(), std::back_inserter(activations), Activation::leaky_relu);
  return activated(node, node.input(0), std::move(activations));
}

Activation clip_between(double low, double high) {
  if (low >= high) {
    return Activation::piecewise_linear({}, {0}, high);
  }
  if (low == -HUGE_VAL) {
    return Activation::piecewise_linear({high}, {1, 0}, high);
  }
  if (high == HUGE_VAL) {
    return Activation::piecewise_linear({low}, {0, 1}, low);
  }
  return Activation::piecewise_linear({low, high}, {0, 1, 0}, low);
}

// An attribute before opset 11, and an input since.
double clip_limit(Node& node, size_t input, std::string_view attribute, double none) {
  const double limit =
      node.has_input(input) ? node.constant_number(input) : node.real(attribute).value_or(none);
  if (limit == std::copysign(std::numeric_limits<float>::max(), none)) {
    node.reading().assume("a Clip at the largest float is taken as no limit");
    return none;
  }
  return limit;
}

Tensor read_clip(Node& node) {
  const double low = clip_limit(node, 1, "min", -HUGE_VAL);
  const double high = clip_limit(node, 2, "max", HUGE_VAL);
  return low == -HUGE_VAL && high == HUGE_VAL ? node.input(0)
                                              : activated(node, clip_between(low, high));
}

// The breakpoints -beta / alpha and (1 - beta) / alpha would be rounded. Alpha times a float32
// weight is not, so alpha and beta go into the layer.
Tensor read_hard_sigmoid(Node& node) {
  const Tensor ramp = added(scaled(node.input(0), scalar(node.real("alpha").value_or(0.2F))),
                            scalar(node.real("beta").value_or(0.5)));
  return activated(node, ramp, {clip_between(0, 1)});
}

}  // namespace

std::span<const Operator> activation_operators() {
  static constexpr Operator kTable[] = {{"Relu", Role::head, 1, read_plain_or_head},
                                        {"Tanh", Role::head, 1, read_plain_or_head},
                                        {"Sigmoid", Role::head, 1, read_plain_or_head},
                                        {"Softmax", Role::head, 1, read_softmax},
                                        {"LogSoftmax", Role::head, 1, read_softmax},
                                        {"Abs", Role::activation, 1, read_plain},
                                        {"Softplus", Role::activation, 1, read_plain},
                                        {"LeakyRelu", Role::activation, 1, read_leaky_relu},
                                        {"PRelu", Role::activation, 2, read_prelu},
                                        {"Clip", Role::activation, 3, read_clip, true},
                                        {"HardSigmoid", Role::activation, 1, read_hard_sigmoid},
                                        {"Gelu", Role::activation, 1, read_gelu},
                                        {"Elu", Role::activation, 1, read_elu}};
  return kTable;
}

}  // namespace kinkbound::io
