#include "base/random.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

using Exporters = WithFolder;

TEST_F(Exporters, FilesGiveTheReferenceOutputs) {
  EXPECT_GT(expect_listed_outputs(sample("expected.txt")), 30);
}

TEST_F(Exporters, AssumptionsAreRecorded) {
  const auto assumed = [](const char* name) { return read_sample(sample(name)).assumptions; };
  EXPECT_THAT(assumed("torch_legacy_relu.onnx"), IsEmpty());
  EXPECT_THAT(assumed("keras_style.onnx"), IsEmpty());
  EXPECT_THAT(assumed("torch_legacy_softmax.onnx"), Contains(HasSubstr("Softmax left out")));
  EXPECT_THAT(assumed("torch_legacy_normalise.onnx"), Contains(HasSubstr("float64")));
}

TEST_F(Exporters, OtherNetworksAreRefusedWithTheCause) {
  const auto message = [](const char* name) { return refusal([&] { read_sample(sample(name)); }); };
  EXPECT_THAT(message("torch_legacy_not_deep.onnx"), HasSubstr("2 hidden layers"));
  EXPECT_THAT(message("torch_legacy_not_layernorm.onnx"), HasSubstr("2 hidden layers"));
  EXPECT_THAT(message("st_square.safetensors"), HasSubstr("`layers` 'hidden,classifier'"));
  EXPECT_THAT(refusal([] { read_graph(sample("st_fc.safetensors")); }), HasSubstr("`activation`"));
  EXPECT_THAT(refusal([] { read_model(sample("torch_legacy_softmax.onnx")); }),
              HasSubstr("`head` drop"));
  EXPECT_THAT(message("count_f8.npy"), HasSubstr("NumPy"));
  EXPECT_THAT(message("expected.txt"), HasSubstr("neither"));
  EXPECT_THAT(refusal([] {
                read_sample(sample("keras_style.onnx"), {Activation(), {}});
              }),
              HasSubstr("`activation`"));
}

TEST_F(Exporters, SavedSpellingsReadBackWithTheSameWeights) {
  for (const char* name : {"silu", "gelu_tanh", "elu:0.1"}) {
    Network network = read_sample(sample("keras_style.onnx")).network;
    network.activations = {Activation::named(name)};
    save_model(network, folder / "saved.onnx");
    const Network read = read_sample(folder / "saved.onnx").network;
    ASSERT_EQ(read.width(), network.width()) << name;
    EXPECT_TRUE(read.activations == network.activations && read.skip.size() == 0) << name;
    EXPECT_TRUE(read.hidden_weight == network.hidden_weight) << name;
    EXPECT_TRUE(read.hidden_bias == network.hidden_bias) << name;
    EXPECT_TRUE(read.output_weight == network.output_weight) << name;
    EXPECT_TRUE(read.output_bias == network.output_bias) << name;
  }
}

TEST_F(Exporters, EveryTruncationIsRefused) {
  for (const char* name : {"torch_legacy_relu.onnx", "st_fc.safetensors"}) {
    const std::string whole = bytes_of(sample(name));
    for (size_t length = 0; length < whole.size(); ++length) {
      const auto path = file_with(whole.substr(0, length));
      EXPECT_THAT(refusal([&] { read_sample(path); }), StartsWith(path.string())) << length;
    }
  }
}

TEST_F(Exporters, DamagedFilesAreReadOrRefused) {
  Random random(1);
  int refused = 0;
  for (const char* name : {"torch_legacy_crelu.onnx", "skl_classifier_binary.onnx",
                           "torch_legacy_gelu_opset17.onnx", "st_fc.safetensors"}) {
    const std::string whole = bytes_of(sample(name));
    for (int trial = 0; trial < 400; ++trial) {
      std::string damaged = whole;
      damaged[random.below(std::ssize(whole))] = static_cast<char>(random.below(128));
      refused += refusal([&] { read_sample(file_with(damaged)); }) == "(accepted)" ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 200);
}

}  // namespace
}  // namespace kinkbound
