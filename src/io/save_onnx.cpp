// Writes a graph that is exactly the network's function, from operators that onnxruntime has in
// float64 and that our own reader follows with no rounding. Only the constants of tanh GELU are
// rounded, to float64.
#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <map>
#include <numbers>
#include <vector>

#include "base/require.hpp"
#include "io/save_model.hpp"
#include "kinkbound_onnx.pb.h"
#include "model/exact.hpp"

namespace kinkbound::io {
namespace {

// The one opset in which onnxruntime runs both Softplus and Elu in float64.
constexpr int kSavedOpset = 18;
constexpr int kSavedIrVersion = 8;
constexpr int kMostSavedNodes = 100'000;
// The rounding error of a smaller product could itself underflow.
constexpr double kLeastSplitProduct = 0x1p-960;
constexpr const char* kUseSafetensors = "save it as .safetensors instead";

/// Builds the output as a sum of branches. Each method returns the name of the tensor it makes.
class GraphWriter {
 public:
  GraphWriter(onnx::GraphProto& graph, const Network& network) : graph_(graph) {
    graph.set_name("network");
    declare(*graph.add_input(), "input", network.inputs());
    declare(*graph.add_output(), "output", network.outputs());
  }

  std::string constant(const double* values, const std::vector<Index>& shape) {
    onnx::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(fmt::format("weights_{}", graph_.initializer_size()));
    tensor.set_data_type(onnx::TensorProto::DOUBLE);
    size_t bytes = sizeof(double);
    for (const Index length : shape) {
      tensor.add_dims(length);
      bytes *= length;
    }
    tensor.set_raw_data(values, bytes);
    return tensor.name();
  }
  std::string constant(const Vector& vector) { return constant(vector.data(), {vector.size()}); }

  std::string node(const char* op, const std::vector<std::string>& inputs) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(op);
    for (const std::string& input : inputs) {
      node.add_input(input);
    }
    node.add_output(fmt::format("{}_{}", op, graph_.node_size()));
    return node.output(0);
  }

  std::string with(const char* op, const std::string& input, double number) {
    return node(op, {input, constant(&number, {})});
  }

  std::string tanh_gelu(const std::string& input) {
    const std::string cube = node("Mul", {node("Mul", {input, input}), input});
    const std::string inner = with("Mul", node("Add", {input, with("Mul", cube, 0.044715)}),
                                   std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    return with("Mul", node("Mul", {input, with("Add", node("Tanh", {inner}), 1)}), 0.5);
  }

  std::string layer(const std::string& input, const Matrix& weight, const Vector& bias) {
    const std::string stored = constant(weight.data(), {weight.rows(), weight.cols()});
    std::string result = node("Gemm", {input, stored, constant(bias)});
    attribute("transB", onnx::AttributeProto::INT).set_i(1);
    return result;
  }

  std::string elu(const std::string& input, double alpha) {
    if (static_cast<float>(alpha) != alpha) {  // an attribute is a float32
      const std::string decay = with("Sub", node("Exp", {clip(input, -HUGE_VAL, 0)}), 1);
      const std::string negative_part = with("Mul", decay, alpha);
      return node("Add", {node("Relu", {input}), negative_part});
    }
    std::string result = node("Elu", {input});
    attribute("alpha", onnx::AttributeProto::FLOAT).set_f(static_cast<float>(alpha));
    return result;
  }

  /// An infinite limit is left out.
  std::string clip(const std::string& input, double low, double high) {
    std::vector<std::string> inputs = {input, std::isinf(low) ? "" : constant(&low, {})};
    if (!std::isinf(high)) {
      inputs.push_back(constant(&high, {}));
    }
    return node("Clip", inputs);
  }

  /// The first branch also carries the output bias.
  void add_branch(const std::string& input, const Matrix& weight, const Vector& output_bias) {
    sum_ = sum_.empty() ? layer(input, weight, output_bias)
                        : node("Add", {sum_, layer(input, weight, Vector::Zero(weight.rows()))});
    sum_node_ = graph_.node_size() - 1;
  }
  [[nodiscard]] bool has_branch() const { return !sum_.empty(); }
  void finish() { graph_.mutable_node(sum_node_)->set_output(0, "output"); }

 private:
  static void declare(onnx::ValueInfoProto& value, const char* name, Index size) {
    value.set_name(name);
    auto& type = *value.mutable_type()->mutable_tensor_type();
    type.set_elem_type(onnx::TensorProto::DOUBLE);
    type.mutable_shape()->add_dim()->set_dim_param("batch");
    type.mutable_shape()->add_dim()->set_dim_value(size);
  }

  /// A new attribute of the last node.
  onnx::AttributeProto& attribute(const char* name, onnx::AttributeProto::AttributeType type) {
    onnx::AttributeProto& added = *graph_.mutable_node(graph_.node_size() - 1)->add_attribute();
    added.set_name(name);
    added.set_type(type);
    return added;
  }

  onnx::GraphProto& graph_;
  std::string sum_;
  int sum_node_ = 0;
};

bool is_leaky(const Activation& activation) {
  return activation.is_piecewise_linear() &&
         activation == Activation::leaky_relu(activation.slopes()[0]);
}

/// Units that one operator can serve. PRelu takes a slope for each unit.
std::map<std::string, std::vector<Index>> units_by_operator(const Network& network) {
  std::map<std::string, std::vector<Index>> groups;
  for (Index unit = 0; unit < network.width(); ++unit) {
    const Activation& activation = network.activation(unit);
    groups[is_leaky(activation) ? "" : activation.name()].push_back(unit);
  }
  return groups;
}

/// Empty if the activation has to be written piece by piece.
std::string one_operator(GraphWriter& graph, const Network& network,
                         const std::vector<Index>& units, const std::string& input) {
  const Activation& activation = network.activation(units[0]);
  if (is_leaky(activation)) {
    Vector slopes(std::ssize(units));
    std::ranges::transform(units, slopes.data(),
                           [&](Index unit) { return network.activation(unit).slopes()[0]; });
    return slopes.isZero(0) ? graph.node("Relu", {input})
                            : graph.node("PRelu", {input, graph.constant(slopes)});
  }
  if (activation.kind() == Activation::Kind::elu) {
    return graph.elu(input, activation.parameter());
  }
  if (activation.kind() == Activation::Kind::silu) {
    return graph.node("Mul", {input, graph.node("Sigmoid", {input})});
  }
  if (activation.kind() == Activation::Kind::softsign) {
    return graph.node("Div", {input, graph.with("Add", graph.node("Abs", {input}), 1)});
  }
  if (activation.kind() == Activation::Kind::gelu_tanh) {
    return graph.tanh_gelu(input);
  }
  static const std::map<std::string, const char*> operators = {
      {"abs", "Abs"}, {"tanh", "Tanh"}, {"sigmoid", "Sigmoid"}, {"softplus", "Softplus"}};
  if (const auto found = operators.find(activation.name()); found != operators.end()) {
    return graph.node(found->second, {input});
  }
  require(activation.is_piecewise_linear(),
          "the activation {} needs Erf, which onnxruntime lacks in float64: {}", activation.name(),
          kUseSafetensors);
  return "";
}

/// Two matrices whose sum is exactly factor * matrix.
std::array<Matrix, 2> split_product(const Matrix& matrix, double factor) {
  std::array<Matrix, 2> parts = {matrix, matrix};
  for (Index i = 0; i < matrix.size(); ++i) {
    const double product = parts[0](i) = matrix(i) * factor;
    parts[1](i) = std::fma(matrix(i), factor, -product);
    require(std::isfinite(product) &&
                (factor == 1 || matrix(i) == 0 || std::abs(product) >= kLeastSplitProduct),
            "an output weight times a slope is beyond the range of float64: {}", kUseSafetensors);
  }
  return parts;
}

/// Writes the activation as a sum of slope * clip(z) over its pieces, and returns the constant
/// that is missing from that sum.
Rational add_pieces(GraphWriter& graph, const Network& network, const std::vector<Index>& units,
                    const std::string& input, const Matrix& weight) {
  const Activation& activation = network.activation(units[0]);
  std::vector<double> ends = activation.breakpoints();
  std::vector<double> slopes = activation.slopes();
  if (ends.empty()) {  // Clip needs a limit
    ends.push_back(0);
    slopes.push_back(slopes[0]);
  }
  ends.insert(ends.begin(), -HUGE_VAL);
  ends.push_back(HUGE_VAL);
  Rational missing(activation.parameter());
  for (size_t piece = 0; piece < slopes.size(); ++piece) {
    if (slopes[piece] == 0) {
      continue;
    }
    missing -= Rational(slopes[piece]) * Rational(ends[std::max<size_t>(piece, 1)]);
    for (const Matrix& part : split_product(weight, slopes[piece])) {
      if (!part.isZero(0)) {
        graph.add_branch(graph.clip(input, ends[piece], ends[piece + 1]), part,
                         network.output_bias);
      }
    }
  }
  return missing;
}

/// Adds exact numbers to the outputs, as the weights of units that are always 1.
void add_constants(GraphWriter& graph, const Network& network, std::vector<Rational> rest) {
  while (std::ranges::any_of(rest, [](const Rational& value) { return value != 0; })) {
    Matrix part(network.outputs(), 1);
    for (Index output = 0; output < network.outputs(); ++output) {
      Rational& value = rest[output];
      part(output) = value > 0 ? round_down(value) : round_up(value);
      require(value == 0 || (part(output) != 0 && std::isfinite(round_up(abs(value)))),
              "the activation's offset is beyond the range of float64: {}", kUseSafetensors);
      value -= Rational(part(output));
    }
    const std::string one = graph.layer("input", Matrix::Zero(1, network.inputs()), Vector{{1.0}});
    graph.add_branch(graph.node("Relu", {one}), part, network.output_bias);
  }
}

void write_graph(GraphWriter& graph, const Network& network) {
  std::vector<Rational> offsets(network.width());
  for (const auto& [name, units] : units_by_operator(network)) {
    const std::string input =
        graph.layer("input", network.hidden_weight(units, Eigen::all), network.hidden_bias(units));
    const Matrix weight = network.output_weight(Eigen::all, units);
    if (const std::string hidden = one_operator(graph, network, units, input); !hidden.empty()) {
      graph.add_branch(hidden, weight, network.output_bias);
    } else {
      const Rational missing = add_pieces(graph, network, units, input, weight);
      std::ranges::for_each(units, [&](Index unit) { offsets[unit] = missing; });
    }
  }
  add_constants(graph, network, exact_product(network.output_weight, offsets));
  if (network.skip.size() > 0) {
    graph.add_branch("input", network.skip, network.output_bias);
  } else if (!graph.has_branch()) {
    graph.add_branch("input", Matrix::Zero(network.outputs(), network.inputs()),
                     network.output_bias);
  }
  graph.finish();
}

}  // namespace

std::string onnx_bytes(const Network& network) {
  onnx::ModelProto model;
  model.set_ir_version(kSavedIrVersion);
  model.set_producer_name("kinkbound");
  onnx::OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain("");
  opset.set_version(kSavedOpset);
  GraphWriter graph(*model.mutable_graph(), network);
  write_graph(graph, network);
  require(model.graph().node_size() <= kMostSavedNodes && model.ByteSizeLong() <= INT_MAX,
          "the network is over the limits of an ONNX file, 2 GiB and {} nodes: {}", kMostSavedNodes,
          kUseSafetensors);
  return model.SerializeAsString();
}

}  // namespace kinkbound::io
