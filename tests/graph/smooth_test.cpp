// Smooth units at any depth, against closed forms and differences of values.
#include <gtest/gtest.h>

#include "proof/graph/checker.hpp"
#include "support/brackets.hpp"
#include "support/graphs.hpp"
#include "support/slopes.hpp"

namespace kinkbound::support {
namespace {

constexpr std::array kSmoothNames = {"tanh", "sigmoid",  "gelu", "gelu_tanh",
                                     "silu", "softplus", "elu",  "softsign"};

/// The steepest of short random steps within the domain.
double steepest_step(Random& random, const Graph& graph, const Question& question, double reach) {
  constexpr Index kPairs = 200;
  Matrix from(kPairs, graph.inputs());
  Matrix to(kPairs, graph.inputs());
  random.fill_normal(from);
  random.fill_normal(to);
  const Domain domain = question.domain.in_dimension(graph.inputs());
  for (Index i = 0; i < kPairs; ++i) {
    from.row(i) = pulled_into(domain, reach * from.row(i));
    to.row(i) = pulled_into(domain, from.row(i) + 1e-4 * to.row(i));
  }
  const Matrix rises = evaluate(graph, to) - evaluate(graph, from);
  double steepest = 0;
  for (Index i = 0; i < kPairs; ++i) {
    const double run = vector_norm(to.row(i) - from.row(i), question.norm);
    const double rise = vector_norm(rises.row(i), question.output_norm.value_or(question.norm));
    steepest = run > 1e-6 ? std::max(steepest, rise / run) : steepest;
  }
  return steepest * (1 - 1e-8);
}

TEST(DeepSmooth, ThirdDerivativesHoldTheDifferencesOfTheSlope) {
  constexpr double kStep = 1e-3;
  for (const char* name : kSmoothNames) {
    const Activation activation = Activation::named(name);
    for (int place = -900; place < 900; ++place) {
      const double z = place / 100.0 + 0.003;
      const proof::Interval around{z - kStep, z + kStep};
      const proof::Interval third =
          proof::third_derivative_range(activation, around, proof::slope_range(activation, around));
      const double seen =
          (activation.slope(z - kStep) - 2 * activation.slope(z) + activation.slope(z + kStep)) /
          (kStep * kStep);
      ASSERT_TRUE(third.low <= seen + 1e-8 && seen - 1e-8 <= third.high) << name << " at " << z;
      const proof::Interval value = proof::smooth_value_at(activation, z);
      ASSERT_NEAR(value.low, activation(z), 1e-11) << name;
      ASSERT_NEAR(value.high, activation(z), 1e-11) << name;
    }
  }
}

TEST(DeepSmooth, TaylorBoundsHoldOnBoxesOfEverySize) {
  for (int seed = 0; seed < case_count(720); ++seed) {
    Random random(seed, 96);
    const Graph graph = make_chain(random_layers(random, {1 + seed % 3, 4, 3, 1 + seed % 2}),
                                   kSmoothNames[seed / 9 % kSmoothNames.size()]);
    const Vector center = grid_matrix(random, graph.inputs(), 1);
    const double radius = std::exp2(1 - 8 * random.uniform());
    Question question = make_question(Domain::box(center.array() - radius, center.array() + radius),
                                      kNorms[random.below(3)]);
    question.output_norm = kNorms[random.below(3)];
    proof::GraphChecker checker(graph, question, false);
    proof::GraphCursor& cursor = checker.new_cursor();
    proof::Claim claim;
    claim.kind = proof::Claim::Kind::taylor;
    ASSERT_TRUE(cursor.prove(claim, proof::kUnproved)) << seed;
    EXPECT_GE(cursor.bound(), steepest_step(random, graph, question, 4)) << seed;
  }
}

TEST(DeepSmooth, TheGapClosesOnEveryDomain) {
  for (int seed = 0; seed < case_count(72); ++seed) {
    Random random(seed, 95);
    const Graph graph = make_chain(random_layers(random, {1 + seed % 2, 4, 3, 2}),
                                   kSmoothNames[seed / 9 % kSmoothNames.size()]);
    const std::array domains = {Domain::box(-1, 2), Domain::ball(1.5), Domain()};
    const Question question = make_question(domains[seed % 3], kNorms[seed / 3 % 3]);
    CertifyOptions options = options_for(question, 1e-2);
    options.certificate = true;
    // Units that never saturate leave intervals nothing to hold on to far from the origin.
    options.memory_limit = seed % 3 == 2 ? 100'000 : options.memory_limit;
    const CertifyResult result = certify(graph, options);
    EXPECT_TRUE(seed % 3 == 2 || is_closed(result, 1e-2)) << seed << bracket_text(result);
    for (const double reach : {1.0, 30.0}) {
      EXPECT_GE(result.bracket.upper(), steepest_step(random, graph, question, reach)) << seed;
    }
    EXPECT_EQ(verify(graph, result.certificate).bracket.upper(), result.bracket.upper()) << seed;
  }
}

// tanh(x + 1) - tanh(x - 1) after a tanh of gain 1/2 is steepest where no one unit is.
TEST(DeepSmooth, ACompositionHasTheLargestSlopeOnAFineGrid) {
  const Graph graph = make_chain({{Matrix{{0.5}}, Vector{{0}}},
                                  {Matrix{{3}, {3}}, Vector{{1, -1}}},
                                  {Matrix{{1, -1}}, Vector{{0}}}},
                                 "tanh");
  double steepest = 0;
  for (int place = 0; place < 40'000; ++place) {
    const double t = std::tanh(place * 1e-4);
    const double outer = std::pow(std::tanh(3 * t + 1), 2) - std::pow(std::tanh(3 * t - 1), 2);
    steepest = std::max(steepest, 1.5 * (1 - t * t) * outer);
  }
  EXPECT_TRUE(closes_on(certify(graph, options_for({}, 1e-4)), steepest, 1e-6, 1e-4));
}

TEST(DeepSmooth, TwoLayersGetSecondOrderBoundsToo) {
  Random random(94);
  Network network = grid_network(random, 3, 24, 1);
  network.activations = {Activation::named("tanh")};
  CertifyOptions options = options_for(make_question(Domain::box(-1, 1)), 1e-4);
  options.time_limit = 300;
  options.certificate = true;
  const CertifyResult result = certify(network, options);
  EXPECT_TRUE(is_closed(result, 1e-4));
  EXPECT_EQ(result.method, BoundMethod::ellipsoids);
  EXPECT_EQ(verify(network, result.certificate).bracket.upper(), result.bracket.upper());
}

}  // namespace
}  // namespace kinkbound::support
