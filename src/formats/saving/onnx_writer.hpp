// Writes the nodes of an ONNX file in float64.
#pragma once

#include <algorithm>
#include <climits>
#include <cmath>
#include <numbers>

#include "base/require.hpp"
#include "kinkbound/network.hpp"
#include "kinkbound_onnx.pb.h"
#include "lower/activation_names.hpp"

namespace kinkbound::io {

// The one opset in which onnxruntime runs both Softplus and Elu in float64.
constexpr int kSavedOpset = 18;
constexpr int kSavedIrVersion = 8;
constexpr int kMostSavedNodes = 100'000;

/// Each method returns the name of the tensor it makes.
class OnnxWriter {
 public:
  /// The tensors "input" and "output" have a row for each point.
  OnnxWriter(Index inputs, Index outputs) {
    model_.set_ir_version(kSavedIrVersion);
    model_.set_producer_name("kinkbound");
    onnx::OperatorSetIdProto& opset = *model_.add_opset_import();
    opset.set_domain("");
    opset.set_version(kSavedOpset);
    graph_.set_name("network");
    declare(*graph_.add_input(), "input", inputs);
    declare(*graph_.add_output(), "output", outputs);
  }
  OnnxWriter(const OnnxWriter&) = delete;
  OnnxWriter& operator=(const OnnxWriter&) = delete;

  template <typename Number>
  std::string constant(const Number* values, const std::vector<Index>& shape) {
    onnx::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(fmt::format("weights_{}", graph_.initializer_size()));
    tensor.set_data_type(std::is_integral_v<Number> ? onnx::TensorProto::INT64
                                                    : onnx::TensorProto::DOUBLE);
    size_t bytes = sizeof(Number);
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

  /// The activation as one operator or formula. Empty for GELU, and for one that has to be written
  /// piece by piece.
  std::string activated(const std::string& input, const Activation& activation) {
    if (activation.kind() == Activation::Kind::elu) {
      return elu(input, activation.parameter());
    }
    if (activation.kind() == Activation::Kind::silu) {
      return node("Mul", {input, node("Sigmoid", {input})});
    }
    if (activation.kind() == Activation::Kind::softsign) {
      return node("Div", {input, with("Add", node("Abs", {input}), 1)});
    }
    if (activation.kind() == Activation::Kind::gelu_tanh) {
      return tanh_gelu(input);
    }
    if (activation.kind() == Activation::Kind::square) {
      return node("Mul", {input, input});
    }
    if (activation.kind() == Activation::Kind::rsqrt) {
      return node("Reciprocal", {node("Sqrt", {input})});
    }
    const std::vector<Spelling> names = spellings(Dialect::onnx);
    const auto found = std::ranges::find(names, activation.name(), &Spelling::ours);
    return found != names.end() ? node(std::string(found->theirs).c_str(), {input}) : "";
  }

  /// Takes the entries at these places of each row, in this shape.
  std::string gathered(const std::string& input, const std::vector<Index>& places,
                       const std::vector<Index>& shape) {
    return along_axis(node("Gather", {input, constant(places.data(), shape)}), 1);
  }
  std::string integers(const std::vector<Index>& numbers) {
    return constant(numbers.data(), {std::ssize(numbers)});
  }
  /// Sets the attribute of the last node, which made `result`.
  std::string along_axis(std::string result, Index axis) {
    attribute("axis", onnx::AttributeProto::INT).set_i(axis);
    return result;
  }

  /// The file, in which `output` is the graph's output. A node has made it.
  std::string bytes(const std::string& output, std::string_view remedy) {
    for (onnx::NodeProto& each : *graph_.mutable_node()) {
      if (each.output(0) == output) {
        each.set_output(0, "output");
      }
    }
    require(graph_.node_size() <= kMostSavedNodes && model_.ByteSizeLong() <= INT_MAX,
            "the network is over the limits of an ONNX file, 2 GiB and {} nodes: {}",
            kMostSavedNodes, remedy);
    return model_.SerializeAsString();
  }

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

  onnx::ModelProto model_;
  onnx::GraphProto& graph_ = *model_.mutable_graph();
};

}  // namespace kinkbound::io
