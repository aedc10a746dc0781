// Certificates of earlier releases must go on verifying. If this fails, mend the code, not the
// data.
#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <sstream>

#include "kinkbound/certify.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/io.hpp"
#include "proof/decoded.hpp"
#include "support/networks.hpp"
#include "support/slopes.hpp"

namespace kinkbound::proof {
namespace {

std::string stored_bytes(const std::string& name) {
  std::ostringstream content;
  content << std::ifstream(TEST_DATA "/certificates/" + name + ".cert", std::ios::binary).rdbuf();
  return content.str();
}

struct Sample {
  std::string name;
  std::string activation;
  Question question;
  double lower;
  double upper;
  std::string weights = "three_inputs";

  [[nodiscard]] Network network() const {
    ReadOptions options;
    options.activation = Activation::named(activation);
    return read_model(TEST_DATA "/certificates/" + weights + ".safetensors", options).network;
  }
  [[nodiscard]] std::string bytes() const { return stored_bytes(name); }
};

std::vector<Sample> stored_samples() {
  using support::make_question;
  const Question off_center = make_question(Domain::ball(1.5, Vector{{0.5, -0.25, 0}}));
  const Question cube = make_question(Domain::box(-1, 1), Norm::linf);
  Question margin = make_question(Domain::box(Vector{{-1, 0.5, -2}}, Vector{{2, 0.5, 1}}));
  margin.margin = {1, 0};
  Question chord = make_question(Domain::sphere());
  chord.output = 0;
  Question geodesic = chord;
  geodesic.metric = Metric::geodesic;
  Question second;
  second.output = 1;
  return {{"v1_all_l2", "relu", {}, 9.796397733970577, 9.806194131704544},
          {"v1_all_l1", "leaky_relu:0.1", make_question({}, Norm::l1), 12.510652160644531,
           12.523162812805168},
          {"v1_ball_l2", "relu", off_center, 8.99416090560082, 9.003155066506416},
          {"v1_box_linf", "hardtanh", cube, 13.207321166992143, 13.220528488159129},
          {"v1_fixed_input_margin", "relu", margin, 12.659587129944732, 12.672246717074671},
          {"v1_sphere_chord", "relu", chord, 5.194323045143833, 5.194323204209856},
          {"v1_sphere_geodesic", "relu", geodesic, 5.194323045143832, 5.199517368188972},
          {"v1_all_tanh", "tanh", second, 6.845320742486791, 8.214384890984146},
          {"v1_ball_gelu", "gelu", make_question(Domain::ball(0.5)), 10.275290764225852,
           10.480796579510365, "twelve_inputs"}};
}

TEST(StoredCertificates, VerifyWithTheirQuestionAndBracket) {
  for (Sample& sample : stored_samples()) {
    SCOPED_TRACE(sample.name);
    const Network network = sample.network();
    const VerifyResult result = verify(network, sample.bytes());
    EXPECT_EQ(result.bracket.lower(), sample.lower);
    EXPECT_EQ(result.bracket.upper(), sample.upper);
    sample.question.domain = sample.question.domain.in_dimension(network.inputs());
    EXPECT_EQ(support::case_text(network, result.question),
              support::case_text(network, sample.question));
    Random random(730);
    EXPECT_LE(support::sampled_slope(random, network, sample.question, 100), sample.upper);
  }
}

TEST(StoredCertificates, HoldEveryKindOfNode) {
  std::set<Split::Kind> splits;
  std::set<Claim::Kind> claims;
  bool diagonal = false;
  bool normal = false;
  for (const Sample& sample : stored_samples()) {
    for (const auto& node : decode(sample.bytes()).nodes) {
      if (const Claim* claim = std::get_if<Claim>(&node)) {
        claims.insert(claim->kind);
        diagonal |= !claim->diagonal.empty();
        normal |= !claim->normal.empty();
      } else {
        splits.insert(std::get<Split>(node).kind);
      }
    }
  }
  EXPECT_EQ(splits.size(), 4);
  EXPECT_EQ(claims.size(), 4);
  EXPECT_TRUE(diagonal && normal);
}

TEST(StoredCertificates, AreEncodedAgainByteForByte) {
  for (const Sample& sample : stored_samples()) {
    EXPECT_TRUE(encode(decode(sample.bytes())) == sample.bytes()) << sample.name;
  }
}

TEST(StoredCertificates, ProveNoBoundUnderTheirWitness) {
  for (const Sample& sample : stored_samples()) {
    Decoded forged = decode(sample.bytes());
    // Halving is exact, so the header and the leaves still agree.
    forged.header.upper /= 2;
    for (auto& node : forged.nodes) {
      if (Claim* claim = std::get_if<Claim>(&node)) {
        claim->bound /= 2;
      }
    }
    EXPECT_THROW(verify(sample.network(), encode(forged)), CertificateRejected) << sample.name;
  }
}

struct DeepSample {
  std::string name;
  std::string model;
  double lower;
  double upper;
};

TEST(StoredCertificates, OfFormatTwoVerifyAndHoldEveryKindOfNode) {
  const std::vector<DeepSample> samples{
      {"v2_all_linf", "deep_relu.safetensors", 2.820116237213054, 2.8201166789832666},
      {"v2_box_scaled", "deep_relu.safetensors", 9.023813010796538, 9.023813815225372},
      {"v2_ball_l1", "deep_relu.safetensors", 0.5528376850570761, 0.5528376850571047},
      {"v2_all_tanh", "deep_tanh.safetensors", 1.2063271886820572, 1.2075335146632702},
      {"v2_wide_norms", "deep_wide.onnx", 0.06281402027168327, 0.8232823130993224},
      {"v2_wide_folded", "deep_wide.onnx", 0.012427525283513199, 0.01242752548363547}};
  std::set<Split::Kind> splits;
  std::set<Claim::Kind> claims;
  for (const auto& [name, model, lower, upper] : samples) {
    SCOPED_TRACE(name);
    const std::string bytes = stored_bytes(name);
    const Graph graph = read_graph(TEST_DATA "/certificates/" + model).graph;
    const Bracket bracket = verify(graph, bytes).bracket;
    EXPECT_EQ(std::pair(bracket.lower(), bracket.upper()), std::pair(lower, upper));
    EXPECT_TRUE(encode(decode(bytes)) == bytes);
    for (const auto& node : decode(bytes).nodes) {
      if (const Claim* claim = std::get_if<Claim>(&node)) {
        claims.insert(claim->kind);
      } else {
        splits.insert(std::get<Split>(node).kind);
      }
    }
  }
  EXPECT_EQ(splits.size(), 4);
  EXPECT_EQ(claims.size(), 6);
}

TEST(StoredCertificates, OfFormatThreeVerifyForEveryMethod) {
  const std::vector<DeepSample> samples{
      {"v3_ridges", "twelve_inputs.safetensors", 9.77761876495178, 9.777692888483406},
      {"v3_graph", "deep_relu.safetensors", 2.2614042363544278, 2.272672183405906},
      {"v3_cells_all_linf", "deep_relu.safetensors", 2.820116237213054, 2.8229363534502654},
      {"v3_cells_ball", "deep_relu.safetensors", 2.0835038322322292, 2.0855873360644606},
      {"v3_cells_tanh_head", "deep_relu.safetensors", 2.0918417436126844, 2.093933585356296}};
  std::set<ProofMethod> methods;
  std::set<Split::Kind> splits_of_cells;
  for (const auto& [name, model, lower, upper] : samples) {
    SCOPED_TRACE(name);
    const std::string bytes = stored_bytes(name);
    ReadOptions reading;
    reading.activation = Activation();
    reading.head = name.ends_with("tanh_head") ? "tanh" : "";
    const Graph graph = read_graph(TEST_DATA "/certificates/" + model, reading).graph;
    const Bracket bracket = verify(graph, bytes).bracket;
    EXPECT_EQ(std::pair(bracket.lower(), bracket.upper()), std::pair(lower, upper));
    const Decoded decoded = decode(bytes);
    EXPECT_TRUE(encode(decoded) == bytes);
    methods.insert(decoded.header.method);
    for (const auto& node : decoded.nodes) {
      if (decoded.header.method == ProofMethod::cells && std::holds_alternative<Split>(node)) {
        splits_of_cells.insert(std::get<Split>(node).kind);
      }
    }
  }
  EXPECT_EQ(methods.size(), 3);
  EXPECT_EQ(splits_of_cells.size(), 4);
}

TEST(StoredCertificates, AnUnknownVersionIsAnInputError) {
  const Sample sample = stored_samples().front();
  std::string bytes = sample.bytes();
  bytes.resize(bytes.size() - sizeof(std::uint32_t));
  bytes[std::string_view("KINKCERT").size()] = 99;
  seal(bytes);
  EXPECT_THROW(verify(sample.network(), bytes), InputError);
}

}  // namespace
}  // namespace kinkbound::proof
