// Numbers that overflow or underflow on the way to a bound, and other edges of float64.
#include <gtest/gtest.h>

#include <numeric>

#include "certify/graph/method.hpp"
#include "kinkbound/error.hpp"
#include "proof/decoded.hpp"
#include "support/graph_truth.hpp"

namespace kinkbound::support {
namespace {

using proof::Interval;
using proof::kUnproved;

TEST(LostNumbers, WidenAnIntervalAndSurviveAMaximum) {
  const double lost = std::numeric_limits<double>::quiet_NaN();
  EXPECT_EQ(Interval(lost, 1).low, -kUnproved);
  EXPECT_EQ(Interval(1, lost).high, kUnproved);
  EXPECT_EQ(Interval(kUnproved, kUnproved).low, -kUnproved);
  EXPECT_EQ(proof::hull({0, 1}, {lost, lost}).high, kUnproved);
  EXPECT_EQ(proof::above(lost), kUnproved);
  EXPECT_EQ(proof::below(lost), -kUnproved);
  for (const auto& [a, b] : {std::pair(lost, 1.0), std::pair(1.0, lost)}) {
    EXPECT_TRUE(std::isnan(proof::larger(a, b)) && std::isnan(proof::smaller(a, b)));
    EXPECT_TRUE(std::isnan(proof::largest_entry(Vector{{a, b, 2}})));
  }
}

TEST(RangesThatOverflow, GiveNoFalseBound) {
  int answered = 0;
  for (int seed = 0; seed < case_count(200); ++seed) {
    Random random(seed, 71);
    std::vector<DenseLayer> layers = random_layers(random, {1 + seed % 2, 2, 2, 1});
    const double top = (0.1 + 0.8 * random.uniform()) * 1e308 /
                       std::max(layers[0].weight.cwiseAbs().rowwise().sum().maxCoeff(), 1.0);
    layers[0].weight *= top;
    layers[1].weight /= top;
    const Graph graph = make_chain(layers, seed % 4 < 2 ? "pwl:1:0,64:0" : "pwl:1:-9,1:0");
    const Question question = make_question(Domain::box(-1, 1).in_dimension(graph.inputs()));
    CertifyOptions options = options_for(question, kDeepGap);
    options.quick = true;
    try {
      EXPECT_TRUE(holds_the_truth(GraphEnumeration(graph, question), certify(graph, options)))
          << seed;
      ++answered;
    } catch (const InputError& error) {
      EXPECT_NE(std::string(error.what()).find("float64"), std::string::npos);
    }
  }
  EXPECT_GT(answered, 0);
}

// The weight of the first unit's value is 1e-330, which underflows, and that value is 1e300 x.
TEST(WeightsThatUnderflow, AreStillTimesTheSteepestSlope) {
  const Graph graph = make_chain({{Matrix{{1}}, Vector{{0}}},
                                  {Matrix{{-1e-300}}, Vector{{1e3}}},
                                  {Matrix{{1e-30}}, Vector{{0}}}},
                                 "leaky_relu:1e300");
  CertifyOptions options = options_for(make_question(Domain::box(-2, -1)));
  options.certificate = true;
  const CertifyResult result = *certify_by<GraphMethod>(graph, options);
  EXPECT_TRUE(contains(result, 1e-30, 1e-12));
  proof::Decoded forged = proof::decode(result.certificate);
  proof::Claim claim;
  claim.reset(proof::Claim::Kind::folded);
  forged.header.lower = 0;
  forged.header.upper = claim.bound = 1e-40;
  forged.nodes = {claim};
  EXPECT_THROW(verify(graph, proof::encode(forged)), CertificateRejected);
}

TEST(StableEluUnits, FeedTheExactTestOfACell) {
  for (int seed = 0; seed < case_count(20); ++seed) {
    Random random(seed, 72);
    const Graph graph = make_chain(random_layers(random, {9, 3, 3, 1}), "elu");
    CertifyOptions options = options_for({}, 1e-2);
    options.time_limit = 0.05;
    options.certificate = true;
    EXPECT_TRUE(verifies(graph, certify(graph, options))) << seed;
  }
}

TEST(ABallOfOnePoint, HasTheLowerEndZeroAndRefutesNothing) {
  Random random(73);
  const std::vector<DenseLayer> layers = random_layers(random, {3, 4, 4, 2});
  for (const Graph& graph : {make_chain(layers), make_chain({layers[0], layers[1]})}) {
    CertifyOptions options = options_for(make_question(Domain::ball(1e-20, Vector::Ones(3))));
    options.certificate = true;
    options.at_most = 1000;
    const CertifyResult result = certify(graph, options);
    EXPECT_EQ(result.verdict, Verdict::proved);
    EXPECT_EQ(result.bracket.lower(), 0);
    EXPECT_TRUE(verifies(graph, result));
  }
}

TEST(AVeryDeepGraph, ThatIsStoppedHasABracketOrIsInterrupted) {
  Random random(74);
  const Graph graph = make_chain(random_layers(random, std::vector<Index>(1000, 12)), "abs");
  CertifyOptions options = options_for({});
  options.run.stop = [] { return true; };
  try {
    EXPECT_EQ(certify(graph, options).status, Status::interrupted);
  } catch (const Interrupted&) {
    SUCCEED();
  }
}

TEST(ABoxWithVastSides, GetsTheWitnessOfTheWholeSpace) {
  for (int seed = 0; seed < case_count(6); ++seed) {
    Random random(seed, 75);
    const Graph graph =
        make_chain(random_layers(random, {12, 16, 16, 2}), seed % 2 == 0 ? "tanh" : "relu6");
    CertifyOptions options = options_for({});
    options.quick = true;
    const double whole = certify(graph, options).bracket.lower();
    options.question.domain = Domain::box(-3e38, 3e38);
    EXPECT_GT(certify(graph, options).bracket.lower(), 0.9 * whole) << seed;
  }
}

// Maxima with ties leave rows that are all rounding, and so ellipsoids that must take errors in.
TEST(FreshCertificates, OfNestedMaximaVerify) {
  for (int seed = 0; seed < case_count(60); ++seed) {
    Random random(seed, 76);
    GraphBuilder builder(4);
    const DenseLayer first = random_layer(random, GraphFamily::generic, 4, 4);
    auto value = builder.activate(builder.dense(GraphBuilder::input(), first.weight, first.bias),
                                  {Activation()});
    for (Index size = 4; size > 2; --size) {
      std::vector<Index> entries(size);
      std::iota(entries.begin(), entries.end(), 0);
      const auto window = [&](Index start) {
        return builder.apply(
            value, LinearOperator::gather(std::span(entries).subspan(start, size - 1), size));
      };
      value = builder.maximum(window(0), window(1));
    }
    const DenseLayer last = random_layer(random, GraphFamily::generic, 3, 2);
    value = builder.activate(builder.dense(value, last.weight, last.bias), {Activation()});
    const Graph graph = builder.finish(builder.dense(value, grid_matrix(random, 2, 3)));
    CertifyOptions options = options_for(make_question(Domain::box(-1, 1)), 1e-3);
    options.certificate = true;
    EXPECT_TRUE(verifies(graph, *certify_by<GraphMethod>(graph, options))) << seed;
  }
}

}  // namespace
}  // namespace kinkbound::support
