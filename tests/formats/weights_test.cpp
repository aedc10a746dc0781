#include <fmt/format.h>

#include <array>
#include <cmath>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "lower/elements.hpp"
#include "support.hpp"

namespace kinkbound {
namespace {

struct Stored {
  std::string name;
  io::Shape shape;
  /// The elements count up from here.
  double first = 1;
  std::string dtype = "F64";
};

class Weights : public WithFolder {
 protected:
  Model read(const std::vector<Stored>& tensors) {
    std::string header = "{\"__metadata__\":{" + metadata + "}";
    std::string data;
    for (const Stored& tensor : tensors) {
      const size_t begin = data.size();
      for (Index i = 0; i < io::element_count(tensor.shape); ++i) {
        const double value = tensor.first + static_cast<double>(i);
        data.append(reinterpret_cast<const char*>(&value), sizeof value);
      }
      header +=
          fmt::format(R"(,"{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", tensor.name,
                      tensor.dtype, io::shape_text(tensor.shape), begin, data.size());
    }
    const std::uint64_t length = header.size() + 1;
    const std::string prefix(reinterpret_cast<const char*>(&length), sizeof length);
    return read_sample(file_with(prefix + header + "}" + data), options);
  }
  std::string message(const std::vector<Stored>& tensors) {
    return refusal([&] { read(tensors); });
  }

  std::string metadata;
  ReadOptions options;
};

TEST_F(Weights, OwnFormatNeedsNoAssumption) {
  metadata = R"("activation":"relu;leaky_relu:0.5")";
  const Model model = read({{"hidden.weight", {2, 2}},
                            {"hidden.bias", {2}, 10},
                            {"output.weight", {2, 2}, 20},
                            {"output.bias", {2}},
                            {"skip.weight", {2, 2}, 30}});
  EXPECT_THAT(model.assumptions, IsEmpty());
  EXPECT_EQ(model.network.hidden_weight, (Matrix{{1, 2}, {3, 4}}));
  EXPECT_EQ(model.network.hidden_bias[1], 11);
  EXPECT_EQ(model.network.skip, (Matrix{{30, 31}, {32, 33}}));
  EXPECT_EQ(model.network.activation(1), Activation::leaky_relu(0.5));
}

TEST_F(Weights, NumbersInNamesGiveTheOrder) {
  const Model model = read({{"net.10.weight", {2, 3}}, {"net.8.weight", {3, 2}}});
  EXPECT_EQ(model.network.width(), 3);
  EXPECT_THAT(model.assumptions, Contains(HasSubstr("'net.8' has no bias")));
  EXPECT_THAT(model.assumptions, Contains(HasSubstr("outputs x inputs")));
}

TEST_F(Weights, ShapesGiveTheOrderOfOtherNames) {
  const Model model = read({{"a.weight", {1, 3}}, {"b.weight", {3, 2}}});
  EXPECT_EQ(model.network.inputs(), 2);
  EXPECT_THAT(model.assumptions, Contains(HasSubstr("'b' feeds 'a'")));
}

TEST_F(Weights, BiasesRevealTransposedWeights) {
  const Model model = read({{"c_fc.weight", {2, 3}},
                            {"c_fc.bias", {3}},
                            {"c_proj.weight", {3, 2}},
                            {"c_proj.bias", {2}}});
  EXPECT_EQ(model.network.hidden_weight, (Matrix{{1, 4}, {2, 5}, {3, 6}}));
}

TEST_F(Weights, ShapesDoNotOverruleNames) {
  EXPECT_THAT(message({{"0.weight", {7, 5}}, {"0.bias", {7}}, {"2.weight", {5, 6}}}),
              AllOf(HasSubstr("do not match"), HasSubstr("'2.weight' is [5, 6]")));
  EXPECT_THAT(message({{"0.weight", {5, 7}}, {"2.weight", {7, 3}}}), HasSubstr("`layers`"));
  EXPECT_THAT(message({{"0.weight", {7, 5}}, {"0.bias", {6}}, {"2.weight", {3, 7}}}),
              HasSubstr("'0.bias' is [6]"));
}

TEST_F(Weights, SquareMatricesWithFreeNamesNeedLayers) {
  const std::vector<Stored> square = {{"W1", {2, 2}}, {"b1", {2}}, {"W2", {2, 2}}, {"b2", {2}}};
  EXPECT_THAT(message(square), AllOf(HasSubstr("`layers` 'W1,W2'"), HasSubstr("'W1.T,W2.T'")));
  options.layers = {"W1", "W2"};
  EXPECT_EQ(read(square).network.hidden_weight, (Matrix{{1, 2}, {3, 4}}));
  options.layers = {"W1.T", "W2"};
  EXPECT_EQ(read(square).network.hidden_weight, (Matrix{{1, 3}, {2, 4}}));
  EXPECT_EQ(read(square).network.output_weight, (Matrix{{1, 2}, {3, 4}}));
}

TEST_F(Weights, AVectorIsOneOutput) {
  const Network network = read({{"W1", {2, 3}}, {"b1", {3}}, {"w2", {3}}, {"b2", {}, 9}}).network;
  EXPECT_EQ(network.inputs(), 2);
  EXPECT_EQ(network.output_weight, (Matrix{{1, 2, 3}}));
  EXPECT_EQ(network.output_bias[0], 9);
}

TEST_F(Weights, LayersNameAnyTensorsAndLoseNoBias) {
  const std::vector<Stored> free = {{"A", {3, 2}}, {"c", {3}, 7}, {"V", {2, 3}}};
  EXPECT_THAT(message(free), AllOf(HasSubstr("WEIGHT+BIAS"), HasSubstr("'A' [3, 2]")));
  options.layers = {"A", "V"};
  EXPECT_THAT(message(free), HasSubstr("'A+c'"));
  options.layers = {"A+c", "V"};
  EXPECT_EQ(read(free).network.hidden_bias[2], 9);
  options.layers = {"A+none", "V+none"};
  EXPECT_EQ(read(free).network.hidden_bias[2], 0);
}

TEST_F(Weights, DeeperFilesWithFreeNamesListTheirPairs) {
  EXPECT_THAT(message({{"W1", {3, 2}}, {"W2", {4, 3}}, {"W3", {1, 4}}}),
              AllOf(HasSubstr("2 hidden layers"), HasSubstr("'W1,W2', 'W2,W3'")));
}

TEST_F(Weights, NoTensorIsIgnoredSilently) {
  const std::vector<Stored> prelu = {{"0.weight", {3, 2}}, {"1.weight", {3}}, {"2.weight", {1, 3}}};
  EXPECT_THAT(message(prelu), HasSubstr("tensor '1.weight'"));
  options.layers = {"0", "2"};
  EXPECT_THAT(read(prelu).assumptions, Contains(HasSubstr("'1.weight'")));
  EXPECT_THAT(message({{"0.weight", {3, 2}}, {"0.weight_scale", {3}}, {"2.weight", {1, 3}}}),
              HasSubstr("'0.weight_scale'"));
}

TEST_F(Weights, OneBlockOfADeeperFileIsDecodedAlone) {
  const std::vector<Stored> deep = {
      {"fc1.weight", {3, 2}, NAN, "F8_E4M3"}, {"fc2.weight", {4, 3}}, {"fc3.weight", {1, 4}}};
  EXPECT_THAT(message(deep),
              AllOf(HasSubstr("2 hidden layers"), HasSubstr("'fc1,fc2', 'fc2,fc3'")));
  options = {Activation::named("gelu"), {"fc2", "fc3"}};
  const Network network = read(deep).network;
  EXPECT_EQ(network.width(), 4);
  EXPECT_EQ(network.activation(0).name(), "gelu");
  options.layers = {"fc1", "fc2"};
  EXPECT_THAT(message(deep), HasSubstr("'F8_E4M3'"));
  options.layers = {"fc2", "fc9"};
  EXPECT_THAT(message(deep), HasSubstr("'fc9'"));
}

TEST_F(Weights, BadValuesAreNamed) {
  EXPECT_THAT(message({{"0.weight", {3, 2}}, {"2.weight", {1, 3}, NAN}}),
              HasSubstr("tensor '2.weight' is NaN"));
  EXPECT_THAT(message({{"0.weight", {3, 2}, HUGE_VAL}, {"2.weight", {1, 3}}}),
              HasSubstr("infinite"));
  EXPECT_THAT(message({{"0.weight", {3, 2}, 1, "F32"}, {"2.weight", {1, 3}}}),
              HasSubstr("48 bytes"));
  EXPECT_THAT(message({{"0.weight", {3, 2}}, {"0.weight", {3, 2}}, {"2.weight", {1, 3}}}),
              HasSubstr("damaged"));
}

#ifdef __SSE__
TEST(Elements, SmallValuesSurviveFlushToZero) {
  constexpr unsigned kFlushAndDenormalsAreZero = 0x8040;
  const std::string_view one("\x01\0\0\0", 4);
  std::array<double, 3> values{};
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | kFlushAndDenormalsAreZero);
  io::decode(io::Element::f16, one.substr(0, 2), values.data());
  io::decode(io::Element::bf16, one.substr(0, 2), &values[1]);
  io::decode(io::Element::f32, one, &values[2]);
  _mm_setcsr(before);
  EXPECT_THAT(values, testing::ElementsAre(0x1p-24, 0x1p-133, 0x1p-149));
}
#endif

TEST(Elements, EveryHalfIsDecodedExactly) {
  for (int bits = 0; bits < 0x10000; ++bits) {
    const auto half = static_cast<std::uint16_t>(bits);
    double value = 0;
    io::decode(io::Element::f16, {reinterpret_cast<const char*>(&half), 2}, &value);
    const int exponent = bits / 1024 % 32;
    const int fraction = bits % 1024;
    const double size =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) {
      ASSERT_TRUE(fraction == 0 ? std::isinf(value) : std::isnan(value));
    } else {
      ASSERT_EQ(value, bits < 0x8000 ? size : -size);
    }
  }
}

}  // namespace
}  // namespace kinkbound
