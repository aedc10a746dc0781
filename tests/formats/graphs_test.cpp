#include <cmath>

#include "base/random.hpp"
#include "formats/stored/earlier.hpp"
#include "kinkbound_onnx.pb.h"
#include "lower/elements.hpp"
#include "proof/certificate/certificate.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

/// Builds a float64 graph from the input "x" to the output of its last node.
class Graphs : public WithFolder {
 protected:
  void input(const io::Shape& shape) {
    model.add_opset_import()->set_version(17);
    onnx::ValueInfoProto* info = graph.add_input();
    info->set_name("x");
    auto* type = info->mutable_type()->mutable_tensor_type();
    type->set_elem_type(onnx::TensorProto::DOUBLE);
    for (const Index length : shape) {
      type->mutable_shape()->add_dim()->set_dim_value(length);
    }
  }
  std::string constant(const io::Shape& shape, const std::vector<double>& values) {
    onnx::TensorProto* tensor = graph.add_initializer();
    tensor->set_name("c" + std::to_string(graph.initializer_size()));
    tensor->set_data_type(onnx::TensorProto::DOUBLE);
    tensor->mutable_dims()->Add(shape.begin(), shape.end());
    tensor->mutable_double_data()->Add(values.begin(), values.end());
    return tensor->name();
  }
  std::string constant(const Matrix& matrix) {
    return constant({matrix.rows(), matrix.cols()}, {matrix.data(), matrix.data() + matrix.size()});
  }
  std::string node(const std::string& op, const std::vector<std::string>& inputs,
                   const std::map<std::string, Index>& attributes = {}) {
    onnx::NodeProto* added = graph.add_node();
    added->set_op_type(op);
    added->mutable_input()->Add(inputs.begin(), inputs.end());
    added->add_output("n" + std::to_string(graph.node_size()));
    for (const auto& [name, value] : attributes) {
      onnx::AttributeProto* attribute = added->add_attribute();
      attribute->set_name(name);
      attribute->set_type(onnx::AttributeProto::INT);
      attribute->set_i(value);
    }
    return added->output(0);
  }
  Model read() {
    graph.clear_output();
    graph.add_output()->set_name(graph.node().rbegin()->output(0));
    return read_model(file_with(model.SerializeAsString()));
  }
  std::string message() {
    return refusal([&] { read(); });
  }
  Matrix normal(Index rows, Index cols) {
    Matrix matrix(rows, cols);
    random.fill_normal(matrix);
    return matrix;
  }

  onnx::ModelProto model;
  onnx::GraphProto& graph = *model.mutable_graph();
  Random random{7};
};

TEST_F(Graphs, WeightsPassThroughRelabellingExactly) {
  input({1, 3});
  const Matrix first = normal(4, 3);
  const Matrix second = normal(4, 2);
  const auto column = node("Transpose", {node("Neg", {node("Identity", {"x"})})});
  const auto hidden = node("Relu", {node("Neg", {node("MatMul", {constant(first), column})})});
  node("Gemm", {hidden, constant(second)}, {{"transA", 1}});
  const Model result = read();
  EXPECT_EQ(result.network.hidden_weight, first);
  EXPECT_EQ(result.network.output_weight, Matrix(second.transpose()));
  EXPECT_THAT(result.assumptions, IsEmpty());
}

TEST_F(Graphs, RoundingIsReported) {
  input({1, 1});
  const auto halved = node("Div", {"x", constant({}, {2})});
  const auto scaled = node("Mul", {halved, constant({}, {0.1})});
  EXPECT_THAT(read().assumptions, IsEmpty());
  node("Mul", {scaled, constant({}, {0.1})});
  EXPECT_THAT(read().assumptions, Contains(HasSubstr("rounding")));
}

TEST_F(Graphs, ALargeFoldHasOneOrderAndKeepsTheEarlierOne) {
  input({1, 8});
  const Matrix first = normal(8, 1001);
  const Matrix second = normal(1001, 16);
  node("Relu", {node("MatMul", {node("MatMul", {"x", constant(first)}), constant(second)})});
  const Network today = read().network;
  const GraphModel ordered = read_graph(folder / "file");
  EXPECT_EQ(today.hidden_weight, ordered.graph.two_layer()->hidden_weight);
  const Network older = *io::stored::earlier_readings(ordered).at(0)().graph.two_layer();
  Matrix expected = Matrix::Zero(16, 8);
  for (Index k = 0; k < first.cols() * expected.size(); ++k) {
    const Index entry = k % expected.size();
    const volatile double term =
        second(k / expected.size(), entry / 8) * first(entry % 8, k / expected.size());
    expected(entry) += term;
  }
  EXPECT_EQ(ordered.graph.two_layer()->hidden_weight, expected);
  EXPECT_NE(proof::fingerprint(*ordered.graph.two_layer()), proof::fingerprint(older));
  EXPECT_TRUE(older.hidden_weight.isApprox(expected, 1e-12));
}

TEST_F(Graphs, BranchesBecomeOneLayerWithASkip) {
  input({1, 2});
  const auto left = node("Clip", {"x", "", constant({}, {1})});
  const auto right = node("PRelu", {"x", constant({2}, {0.5, -1})});
  const auto joined = node("Concat", {left, "x", right, constant({1, 1}, {7})}, {{"axis", -1}});
  node("Sub", {constant({1}, {10}), joined});
  const Network network = read().network;
  EXPECT_EQ(network.width(), 4);
  EXPECT_EQ(evaluate(network, Matrix{{3, -4}}), (Matrix{{9, 14, 7, 14, 7, 6, 3}}));
}

TEST_F(Graphs, AFixedBatchIsReadAsOneRow) {
  input({8, 3});
  const Matrix first = normal(3, 4);
  const auto layer = node("Gemm", {"x", constant(first), constant({4}, {1, 2, 3, 4})});
  node("MatMul", {node("Tanh", {layer}), constant(normal(4, 2))});
  const Model result = read();
  EXPECT_EQ(result.network.hidden_weight, Matrix(first.transpose()));
  EXPECT_EQ(result.network.outputs(), 2);
  EXPECT_THAT(result.assumptions, Contains(HasSubstr("batch of 8")));
}

TEST_F(Graphs, AFirstAxisThatIsMixedIsNoBatch) {
  input({2, 2});
  node("Abs", {node("MatMul", {constant({2, 2}, {1, 2, 3, 4}), "x"})});
  EXPECT_EQ(evaluate(read().network, Matrix{{1, -1, 10, -100}}), (Matrix{{21, 201, 43, 403}}));
}

TEST_F(Graphs, CastRoundsConstants) {
  input({1});
  node("Mul", {"x", node("Cast", {constant({}, {0.1})}, {{"to", onnx::TensorProto::FLOAT}})});
  EXPECT_EQ(read().network.skip(0), 0.1F);
  node("Cast", {"x"}, {{"to", onnx::TensorProto::INT64}});
  EXPECT_THAT(message(), HasSubstr("not affine"));
}

TEST_F(Graphs, FaultsNameTheNodeOrTensor) {
  input({1, 2});
  node("MatMul", {"x", constant({2, 1}, {1, NAN})});
  EXPECT_THAT(message(), HasSubstr("entry 1 of tensor 'c1' is NaN"));
  node("MatMul", {"x", constant(normal(3, 3))});
  EXPECT_THAT(message(),
              HasSubstr("node 'n2' (operator 'MatMul'): shapes do not match: [1, 2] and [3, 3]"));
  node("Add", {"x", constant({2}, {1})});
  EXPECT_THAT(message(), HasSubstr("tensor 'c3': it has 1 values"));
  node("Add", {"x", constant({1 << 20, 1 << 20}, {})});
  EXPECT_THAT(message(), HasSubstr("limit"));
  node("Add", {"x", "nothing"});
  EXPECT_THAT(message(), HasSubstr("'nothing'"));
  node("Div", {"x", constant({}, {0})});
  EXPECT_THAT(message(), HasSubstr("zero"));
}

TEST_F(Graphs, WhatCouldChangeTheFunctionIsRefused) {
  input({1, 2});
  node("Mul", {"x", "x"});
  EXPECT_THAT(message(), HasSubstr("not affine"));
  node("Relu", {"x"}, {{"threshold", 1}});
  EXPECT_THAT(message(), HasSubstr("'threshold'"));
  node("Dropout", {"x", "", constant({}, {1})});
  EXPECT_THAT(message(), HasSubstr("training"));
  node("Neg", {node("Tanh", {node("Relu", {"x"})})});
  EXPECT_THAT(message(), HasSubstr("follows Tanh"));
  node("Abs", {node("Tanh", {"x"})});
  EXPECT_THAT(message(), HasSubstr("hidden layers"));
  node("Relu", {"x"});
  graph.mutable_node()->rbegin()->set_domain("custom");
  EXPECT_THAT(message(), HasSubstr("'custom.Relu'"));
  std::string deep = "x";
  for (int layer = 0; layer < 4; ++layer) {
    deep = node("MatMul", {node("Relu", {deep}), constant(normal(2, 2))});
  }
  EXPECT_THAT(message(), HasSubstr("4 hidden layers"));
}

TEST_F(Graphs, ExternalDataStaysInTheFolder) {
  input({1});
  node("Mul", {"x", constant({1}, {})});
  onnx::TensorProto* tensor = graph.mutable_initializer(0);
  tensor->set_data_location(onnx::TensorProto::EXTERNAL);
  auto* location = tensor->add_external_data();
  location->set_key("location");
  const double weight = 3;
  const auto data = file_with({reinterpret_cast<const char*>(&weight), sizeof weight}, "data");
  location->set_value("data");
  EXPECT_EQ(read().network.skip(0), weight);

  std::filesystem::create_directory(folder / "inner");
  std::filesystem::create_symlink(data, folder / "inner/link");
  const auto message_for = [&](const std::string& place) {
    location->set_value(place);
    return refusal([&] { read_model(file_with(model.SerializeAsString(), "inner/model")); });
  };
  EXPECT_THAT(message_for("../data"), HasSubstr("model's folder"));
  EXPECT_THAT(message_for(data.string()), HasSubstr("model's folder"));
  EXPECT_THAT(message_for("link"), HasSubstr("model's folder"));
  EXPECT_THAT(message_for("data"), HasSubstr("missing"));
  file_with("abc", "inner/short");
  EXPECT_THAT(message_for("short"), HasSubstr("truncated"));
}

}  // namespace
}  // namespace kinkbound
