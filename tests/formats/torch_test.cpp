#include <cmath>

#include "formats/torch/checkpoint.hpp"
#include "weight_files.hpp"

namespace kinkbound {
namespace {

ReadOptions with_layers(const char* first, const char* second) {
  ReadOptions options;
  options.layers = {first, second};
  return options;
}

std::string torch_refusal(const char* name, const ReadOptions& options = {}) {
  return refusal([&] { read_sample(weight_file(name), options); });
}

std::string pickle_refusal(std::string_view bytes) {
  return refusal([&] { io::find_checkpoint(io::Pickle(bytes), {}, false); });
}

TEST(WeightFiles, GiveTheModulesOwnOutputs) {
  EXPECT_GT(expect_listed_outputs(weight_file("expected.txt")), 35);
}

TEST(Torch, AssumptionsAreRecorded) {
  const auto assumed = [](const char* name) { return read_sample(weight_file(name)).assumptions; };
  EXPECT_THAT(assumed("whole_leaky.pt"), IsEmpty());
  EXPECT_THAT(assumed("checkpoint.pt"),
              Contains(AllOf(HasSubstr("'model'"), HasSubstr("'confusion'"))));
  EXPECT_THAT(assumed("spectral.safetensors"), Contains(HasSubstr("spectral norm")));
  EXPECT_THAT(assumed("whole_nested.pt"),
              AllOf(Contains(HasSubstr("LogSoftmax left out")), Contains(HasSubstr("eval mode")),
                    Contains(HasSubstr("float64"))));
  EXPECT_THAT(assumed("custom.pt"), Contains(HasSubstr("forward is not in the file")));
}

TEST(Torch, WhatCouldBeMisreadIsRefused) {
  EXPECT_THAT(torch_refusal("ema.pt"), AllOf(HasSubstr("several"), HasSubstr("'ema.0,ema.2'")));
  EXPECT_THAT(torch_refusal("ema_list.pt"), HasSubstr("several"));
  EXPECT_THAT(torch_refusal("orthogonal.pt"), HasSubstr("parametrizations"));
  EXPECT_THAT(torch_refusal("stacked.pt"), HasSubstr("'0.parametrizations.weight.1'"));
  EXPECT_THAT(refusal([] { read_model(weight_file("custom_tanh.pt")); }),
              HasSubstr("`activation`"));
  EXPECT_THAT(torch_refusal("custom_holder.pt"), HasSubstr("give `layers` 'net.0,net.2'"));
  EXPECT_THAT(torch_refusal("whole_deep.pt"),
              AllOf(HasSubstr("2 hidden"), HasSubstr("'0,2', '2,4'")));
  EXPECT_THAT(torch_refusal("whole_layer_norm.pt"), HasSubstr("two layers"));
  EXPECT_THAT(torch_refusal("whole_hooked.pt"), HasSubstr("hook"));
  EXPECT_THAT(torch_refusal("script.pt"), HasSubstr("two layers"));
  EXPECT_THAT(torch_refusal("sparse.pt"), HasSubstr("'0.weight' is sparse"));
  EXPECT_THAT(torch_refusal("integers.pt"), HasSubstr("'CharStorage'"));
}

TEST(Torch, LayersPickASetOrABlock) {
  const auto network = [](const char* name, const char* first, const char* second) {
    return read_sample(weight_file(name), with_layers(first, second)).network;
  };
  const Matrix trained = network("checkpoint.pt", "0", "2").hidden_weight;
  EXPECT_EQ(network("ema.pt", "model.0", "model.2").hidden_weight, trained);
  EXPECT_NE(network("ema.pt", "ema.0", "ema.2").hidden_weight, trained);
  EXPECT_THAT(torch_refusal("ema.pt", with_layers("0", "2")), HasSubstr("several pairs"));
  EXPECT_EQ(network("whole_deep.pt", "2", "4").activation(0).name(), "silu");
}

TEST(Torch, EveryFloat8IsDecodedAsPyTorchDoes) {
  using enum io::Element;
  std::ifstream list(weight_file("float8.txt"));
  for (const io::Element element : {f8_e4m3, f8_e5m2, f8_e4m3_fnuz, f8_e5m2_fnuz}) {
    for (int bits = 0; bits < 256; ++bits) {
      std::string expected;
      list >> expected;
      double value = 0;
      io::decode(element, std::string(1, static_cast<char>(bits)), &value);
      ASSERT_THAT(value, testing::NanSensitiveDoubleEq(std::stod(expected))) << bits;
    }
  }
}

TEST(Torch, DamagedFilesAreReadOrRefused) {
  expect_truncations_refused("views.pt");
  expect_truncations_refused("views_old.pth");
  // The old format has no checksums, so the damage reaches the pickle.
  EXPECT_LT(survivors_of_damage("views_old.pth", 600).size(), 500U);
  EXPECT_LT(survivors_of_damage("whole_one_layer.pth", 300).size(), 300U);
}

TEST(Torch, ViewsStayInsideTheirStorage) {
  std::string bytes = bytes_of(weight_file("views_old.pth"));
  // The last element of 64, as an offset after a persistent id: '?' is 63.
  bytes.at(bytes.find("QK?") + 2) = 64;
  EXPECT_THAT(refusal_of_bytes(bytes), HasSubstr("'2.bias' reaches outside"));
}

TEST(Pickle, ACallIsOnlyRecorded) {
  std::string_view bytes = "cbuiltins\nabs\nJ\xfe\xff\xff\xff\x85R.rest";
  const io::Pickle pickle(bytes);
  EXPECT_EQ(io::python_name(pickle.root()), "builtins.abs");
  EXPECT_EQ(pickle.root().arguments->items.at(0)->integer, -2);
  EXPECT_EQ(bytes, "rest");
}

TEST(Pickle, DepthCyclesAndSharingAreBounded) {
  EXPECT_THAT(pickle_refusal("N" + std::string(100'000, '\x85') + "."), HasSubstr("64 levels"));
  EXPECT_EQ(pickle_refusal("]q\x01h\x01"
                           "a."),
            "(accepted)");
  EXPECT_THAT(pickle_refusal("Nr\xff\xff\xff\x7f."), HasSubstr("limit"));
  // Each level holds the one below twice, under a long key.
  std::string doubling = "}X\x84\x03" + std::string(2, '\0') + std::string(900, 'k') + "N\x85";
  for (int level = 0; level < 50; ++level) {
    doubling += "2\x86";
  }
  EXPECT_THAT(pickle_refusal(doubling + "s."), HasSubstr("repeats"));
}

}  // namespace
}  // namespace kinkbound
