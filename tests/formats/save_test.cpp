#include "formats/support.hpp"
#include "support/exact_value.hpp"
#include "support/networks.hpp"

namespace kinkbound {
namespace {

using SaveModel = WithFolder;

Network network_to_save(std::uint64_t seed, const std::string& activation) {
  Random random(seed);
  Network network = support::grid_network(random, 3, 4, 2, activation);
  random.fill_normal(network.output_weight);
  random.fill_normal(network.output_bias);
  network.skip = support::grid_matrix(random, 2, 3);
  return network;
}

void expect_same_weights(const Model& model, const Network& network) {
  EXPECT_THAT(model.assumptions, IsEmpty());
  ASSERT_EQ(model.network.width(), network.width());
  ASSERT_EQ(model.network.skip.size(), network.skip.size());
  EXPECT_TRUE(model.network.hidden_weight == network.hidden_weight);
  EXPECT_TRUE(model.network.hidden_bias == network.hidden_bias);
  EXPECT_TRUE(model.network.output_weight == network.output_weight);
  EXPECT_TRUE(model.network.output_bias == network.output_bias);
  EXPECT_TRUE(model.network.skip == network.skip);
  EXPECT_TRUE(model.network.activations == network.activations);
}

TEST_F(SaveModel, KeepsEveryBit) {
  for (const std::string name : {"relu", "leaky_relu:0.1", "abs", "relu6", "hardtanh", "tanh",
                                 "sigmoid", "softplus", "softsign", "elu", "elu:0.5"}) {
    for (const char* file : {"a.onnx", "a.safetensors", "a.ONNX"}) {
      SCOPED_TRACE(name + " " + file);
      const Network network = network_to_save(1, name);
      save_model(network, folder / file);
      expect_same_weights(read_model(folder / file), network);
    }
  }
}

TEST_F(SaveModel, SafetensorsHoldsWhatOnnxRefuses) {
  for (const char* name : {"gelu"}) {
    const Network network = network_to_save(2, name);
    EXPECT_THAT(refusal([&] { save_model(network, folder / "a.onnx"); }),
                HasSubstr("save it as .safetensors"));
    EXPECT_FALSE(std::filesystem::exists(folder / "a.onnx"));
    save_model(network, folder / "a.safetensors");
    expect_same_weights(read_model(folder / "a.safetensors"), network);
  }
}

TEST_F(SaveModel, PiecewiseLinearNetworksReadBackAsExactlyTheSameFunction) {
  for (int seed = 0; seed < support::case_count(40); ++seed) {
    Random random(seed);
    Network network = support::random_network(random, support::Family::mixed);
    random.fill_normal(network.output_weight);
    random.fill_normal(network.output_bias);
    for (const char* file : {"a.onnx", "a.safetensors"}) {
      SCOPED_TRACE(file + support::case_text(network, {}));
      save_model(network, folder / file);
      const Model model = read_model(folder / file);
      EXPECT_THAT(model.assumptions, IsEmpty());
      for (int point = 0; point < 10; ++point) {
        const Vector x = 3 * support::grid_matrix(random, network.inputs(), 1);
        EXPECT_TRUE(support::exact_value(model.network, x) == support::exact_value(network, x));
      }
    }
  }
}

TEST_F(SaveModel, WidthZero) {
  Network network{Matrix(0, 2), Vector(0), Matrix(1, 0), Vector::Constant(1, 5), {}};
  for (const double expected : {5.0, 16.0}) {
    for (const char* file : {"a.onnx", "a.safetensors"}) {
      save_model(network, folder / file);
      const Model model = read_model(folder / file);
      EXPECT_THAT(model.assumptions, IsEmpty());
      EXPECT_EQ(model.network.width(), 0);
      EXPECT_EQ(evaluate(model.network, Matrix{{1, 2}})(0), expected);
    }
    network.skip = Matrix{{3, 4}};
  }
}

TEST_F(SaveModel, ARefusalLeavesTheOldFile) {
  Network network = network_to_save(3, "relu");
  EXPECT_THAT(refusal([&] { save_model(network, folder / "a.pt"); }),
              HasSubstr(".onnx or .safetensors"));
  network.hidden_bias[0] = NAN;
  const auto path = file_with("old", "a.onnx");
  EXPECT_THAT(refusal([&] { save_model(network, path); }), HasSubstr("NaN"));
  EXPECT_EQ(bytes_of(path), "old");
}

TEST_F(SaveModel, ANewerFormatIsRefused) {
  save_model(network_to_save(4, "relu"), folder / "a.safetensors");
  std::string bytes = bytes_of(folder / "a.safetensors");
  const std::string key = R"("kinkbound_format":")";
  bytes.at(bytes.find(key) + key.size()) = '2';
  EXPECT_THAT(refusal([&] { read_model(file_with(bytes)); }), HasSubstr("format '2'"));
}

// The command line's tests run this sample in onnxruntime.
TEST_F(SaveModel, WritesTheStoredGraphOfEveryActivation) {
  Network network{Matrix::Ones(10, 1),
                  Vector::Zero(10),
                  0.7 * Matrix::Identity(10, 10),
                  Vector::Zero(10),
                  {},
                  {}};
  for (const char* name : {"relu", "leaky_relu:0.1", "abs", "relu6", "hardsigmoid", "identity",
                           "tanh", "sigmoid", "softplus", "elu:0.5"}) {
    network.activations.push_back(Activation::named(name));
  }
  save_model(network, folder / "activations.onnx");
  EXPECT_TRUE(bytes_of(folder / "activations.onnx") ==
              bytes_of(std::filesystem::path(TEST_DATA) / "saved/activations.onnx"));
}

// Both hold 3 |x| + 2 relu(y - 1) + 5, as 6 relu(x) + 2 relu(y - 1) - 3 x + 5.
TEST(SavedSamples, Open) {
  const Network network{Matrix{{1, 0}, {0, 1}}, Vector{{0, -1}}, Matrix{{6, 2}},
                        Vector::Constant(1, 5), Matrix{{-3, 0}}};
  for (const char* file : {"format-1.onnx", "format-1.safetensors"}) {
    expect_same_weights(read_model(std::filesystem::path(TEST_DATA) / "saved" / file), network);
  }
}

}  // namespace
}  // namespace kinkbound
