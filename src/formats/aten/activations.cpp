#include <cmath>

#include "formats/aten/operators.hpp"
#include "formats/containers/file.hpp"
#include "lower/activation_names.hpp"

namespace kinkbound::io::aten {
namespace {

constexpr double kLeastSoftplusThreshold = 19.9;

Value activated(const Call& call, const Activation& activation) {
  return fresh(call.graph.activate(call.self(), std::vector{activation}));
}

Value by_name(const Call& call) {
  const Tensor x = call.self();
  const bool keeps_type = call.name == "abs" || call.name.starts_with("relu");
  Value result =
      fresh(call.graph.activate(x, std::string(activation_called(call.name, Dialect::aten))),
            keeps_type ? call["self"].type() : Type::real);
  result.variable()->origin = call.name;
  result.variable()->argument = x;
  return result;
}

Value elu(const Call& call, double alpha, double scale, double input_scale) {
  read_only_if(input_scale > 0, "it grows exponentially");
  TensorGraph& graph = call.graph;
  const Tensor inner = graph.multiply(call.self(), scalar(input_scale));
  const Tensor bent = graph.activate(inner, std::vector{Activation::elu(alpha * input_scale)});
  return fresh(graph.divide(graph.multiply(bent, scalar(scale)), scalar(input_scale)));
}

Value softplus(const Call& call) {
  TensorGraph& graph = call.graph;
  const Tensor beta = scalar(call.number("beta", 1));
  read_only_if(call.number("threshold", 20) >= kLeastSoftplusThreshold,
               "it jumps at its threshold: use the default of 20");
  graph.assume("Softplus is smooth throughout, without PyTorch's switch to x above its threshold");
  return fresh(graph.divide(graph.activate(graph.multiply(call.self(), beta), "softplus"), beta));
}

Value gelu(const Call& call) {
  const std::string form = call.text("approximate", "none");
  require(form == "none" || form == "tanh", "its approximation {} is not known", in_quotes(form));
  return activated(call, Activation::named(form == "none" ? "gelu" : "gelu_tanh"));
}

Value prelu(const Call& call) {
  read_only_if(!call["weight"].varies(), "its slopes depend on the input");
  const Tensor weight = call.tensor("weight");
  const bool as_it_is = entry_count(weight.shape) == 1 || call.name == "_prelu_kernel";
  const Tensor x = call.self();
  return fresh(call.graph.leaky_relu(x, as_it_is ? weight : per_channel(call["weight"], x, 0)));
}

Value rrelu(const Call& call) {
  require(!call.flag("training"), "it is random: call eval() before saving");
  return activated(call, Activation::leaky_relu(
                             (call.number("lower", 0.125) + call.number("upper", 1.0 / 3)) / 2));
}

Value softshrink(const Call& call) {
  const double width = call.number("lambd", 0.5);
  return activated(call, width == 0 ? Activation::named("identity")
                                    : Activation::piecewise_linear({-width, width}, {1, 0, 1}));
}

Value clipped(const Call& call, const Value& low, const Value& high) {
  TensorGraph& graph = call.graph;
  const Tensor lows = low.is_none() ? scalar(-INFINITY) : low.tensor();
  const Tensor highs = high.is_none() ? scalar(INFINITY) : high.tensor();
  if (lows.is_constant() && highs.is_constant()) {
    return fresh(graph.clip(call.self(), lows, highs));
  }
  return fresh(graph.minimum(graph.maximum(call.self(), lows), highs));
}

Value clamp(const Call& call) { return clipped(call, call["min"], call["max"]); }

Value softmax(const Call& call) {
  const Tensor x = cast(call.graph, call["self"], call["dtype"]).tensor();
  const bool logarithm = call.name.find("log") != std::string_view::npos;
  return fresh(call.graph.softmax(x, {softmax_axis(call["dim"], x.rank())}, logarithm));
}

Value gated_linear_unit(const Call& call) {
  TensorGraph& graph = call.graph;
  const size_t axis = call.axis("dim", -1);
  const Index length = call.self().shape[axis];
  require(length % 2 == 0, "shapes do not match: it halves an axis of {}", length);
  const Tensor gate = graph.activate(graph.slice(call.self(), axis, length / 2, length), "sigmoid");
  return fresh(graph.multiply(graph.slice(call.self(), axis, 0, length / 2), gate));
}

}  // namespace

Operators activation_operators() {
  Operators operators{
      {"glu", "self dim", gated_linear_unit},
      {"log_sigmoid_forward", "self",
       [](const Call& call) {
         return list_of({fresh(call.graph.activate(call.self(), "log_sigmoid")),
                         Unknown{"the buffer of log_sigmoid is not read"}});
       }},
      {"gelu", "self approximate", gelu, kByVector},
      {"softplus", "self beta threshold", softplus, kByVector},
      {"elu", "self alpha scale input_scale",
       [](const Call& call) {
         return elu(call, call.number("alpha", 1), call.number("scale", 1),
                    call.number("input_scale", 1));
       },
       kByVector},
      {"celu", "self alpha",
       [](const Call& call) {
         return elu(call, call.number("alpha", 1), 1, 1 / call.number("alpha", 1));
       },
       kByVector},
      {"leaky_relu", "self negative_slope",
       [](const Call& call) {
         return activated(call, Activation::leaky_relu(call.number("negative_slope", 0.01)));
       },
       kByVector},
      {"prelu _prelu_kernel", "self weight", prelu},
      {"rrelu", "self lower upper training generator", rrelu, kByVector},
      {"rrelu_with_noise", "self noise lower upper training generator", rrelu, kByVector},
      {"rrelu_with_noise_functional", "self noise lower upper training generator",
       [](const Call& call) {
         return list_of({rrelu(call), call["noise"]});
       }},
      {"softshrink", "self lambd", softshrink, kByVector},
      {"threshold", "self threshold value",
       [](const Call& call) {
         read_only_if(call["threshold"].number() == call["value"].number(),
                      "it jumps at its threshold");
         return clipped(call, call["value"], {});
       },
       kByVector | kPromotes},
      {"hardtanh", "self min_val max_val",
       [](const Call& call) {
         return clipped(call, call.number("min_val", -1), call.number("max_val", 1));
       },
       kByVector | kPromotes},
      {"clamp clip clamp_min", "self min max", clamp, kByVector | kPromotes},
      {"clamp_max", "self max", clamp, kByVector | kPromotes},
      {"softmax log_softmax _safe_softmax", "self dim dtype", softmax},
      {"_softmax _log_softmax", "self dim half_to_float", softmax}};
  for (const Spelling& name : spellings(Dialect::aten)) {
    operators.push_back({name.theirs, "self", by_name, kByVector});
  }
  return operators;
}

}  // namespace kinkbound::io::aten
