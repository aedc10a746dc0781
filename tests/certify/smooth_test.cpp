#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "support/brackets.hpp"
#include "support/slopes.hpp"

namespace kinkbound::support {
namespace {

constexpr double kSmoothGap = 1e-3;

/// activation(3 x + 4 y): its constant is 5 times the activation's steepest slope.
CertifyResult smooth_unit_bracket(const std::string& name, const Domain& domain = {}) {
  const Network unit = make_network(Matrix{{3, 4}}, Vector::Zero(1), Matrix::Ones(1, 1), name);
  return certify(unit, options_for(make_question(domain), kSmoothGap));
}

TEST(SmoothActivations, OneUnitHasItsSteepestSlope) {
  const double gelu = (1 + std::erf(1)) / 2 + std::exp(-1) * std::numbers::inv_sqrtpi;
  // SiLU is steepest where z tanh(z / 2) = 2, and its slope there is (2 + z) / 4.
  const double silu = (2 + 2.3993572805154677) / 4;
  const std::vector<std::pair<std::string, double>> steepest = {
      {"tanh", 1},  {"sigmoid", 0.25}, {"softplus", 1}, {"elu", 1},
      {"elu:3", 3}, {"elu:-2", 2},     {"gelu", gelu},  {"silu", silu}};
  for (const auto& [name, slope] : steepest) {
    const CertifyResult result = smooth_unit_bracket(name);
    EXPECT_TRUE(closes_on(result, 5 * slope, 1e-14, kSmoothGap)) << name;
    EXPECT_FALSE(result.kinks.has_value()) << name;
  }
}

TEST(SmoothActivations, TheDomainNarrowsTheSlopes) {
  const double sech = 1 / std::cosh(3.5);
  EXPECT_TRUE(closes_on(smooth_unit_bracket("tanh", Domain::box(0.5, 1)), 5 * sech * sech, 1e-14,
                        kSmoothGap));
  EXPECT_TRUE(closes_on(smooth_unit_bracket("softplus", Domain::ball(0.25)),
                        5 / (1 + std::exp(-1.25)), 1e-14, kSmoothGap));
  EXPECT_TRUE(closes_on(smooth_unit_bracket("elu", Domain::ball(1, Vector{{-3, -4}})),
                        5 * std::exp(-20), 1e-14, kSmoothGap));
}

// tanh(x + 1) + tanh(x - 4) has slope ranges that add up to 2, and is nowhere near that steep.
TEST(SmoothActivations, SplittingNarrowsTheSlopes) {
  const Network steps =
      make_network(Matrix::Ones(2, 1), Vector{{1, -4}}, Matrix::Ones(1, 2), "tanh");
  double steepest = 0;
  for (int step = -1000; step <= 1000; ++step) {
    const double z = step * 1e-5;
    steepest = std::max(steepest, std::pow(std::cosh(z), -2) + std::pow(std::cosh(z - 5), -2));
  }
  for (const Domain& domain : {Domain(), Domain::box(-3, 6)}) {
    EXPECT_TRUE(closes_on(certify(steps, options_for(make_question(domain), kSmoothGap)), steepest,
                          1e-9, kSmoothGap));
  }
}

// gelu(z) - gelu(-z) = z, and likewise for the other three.
TEST(SmoothActivations, MirroredUnitsMakeALine) {
  for (const char* name : {"gelu", "gelu_tanh", "silu", "softplus"}) {
    const Network line =
        make_network(Matrix{{1.0}, {-1.0}}, Vector::Zero(2), Matrix{{1, -1}}, name);
    EXPECT_TRUE(
        closes_on(certify(line, options_for(make_question(Domain::box(-3, 3)), 0.01)), 1, 0, 0.01))
        << name;
  }
}

TEST(SmoothActivations, TheBracketHoldsSampledSlopes) {
  constexpr std::array kNames = {"tanh",     "sigmoid", "gelu",    "gelu_tanh", "silu",
                                 "softplus", "elu",     "elu:2.5", "elu:-1",    "relu"};
  constexpr std::array kKinds = {Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box};
  for (int seed = 0; seed < case_count(108); ++seed) {
    Random random(seed, 400);
    Network network = random_network(random, seed % 2 == 0 ? Family::generic : Family::repeated);
    network.activations.assign(network.width(), Activation::named(kNames[seed % 9]));
    for (Index unit = 1; seed % 4 == 0 && unit < network.width(); ++unit) {
      network.activations[unit] = Activation::named(kNames[random.below(10)]);
    }
    Question question = random_question(random, network, kKinds[seed / 9 % 3]);
    question.norm = kNorms[random.below(3)];
    if (seed % 10 == 9 && network.inputs() > 1) {
      question = make_question(Domain::sphere(), Norm::l2,
                               seed % 20 == 9 ? Metric::chord : Metric::geodesic);
    }
    SCOPED_TRACE(case_text(network, question));
    CertifyOptions options = options_for(question, kSmoothGap);
    options.time_limit = 0.02;
    const Bracket bracket = certify(network, options).bracket;
    ASSERT_GE(bracket.upper(), sampled_slope(random, network, question, 300) - 1e-9);
    const auto& [x, y] = bracket.witness();
    const double rounding = 1e-13 * (1 + x.norm()) / distance(question, x, y);
    ASSERT_LE(bracket.lower(), slope_between(network, question, x, y) + rounding);
  }
}

}  // namespace
}  // namespace kinkbound::support
