// The randomised test, against dense ellipsoids, exact enumeration and known spectra.
#include "proof/graph/randomised.hpp"

#include <gtest/gtest.h>

#include <numbers>

#include "certify/graph/tested_bound.hpp"
#include "proof/graph/checker.hpp"
#include "support/brackets.hpp"
#include "support/graph_enumeration.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

/// A graph's root, with the claims that it takes.
struct Root {
  explicit Root(const Graph& graph, const Question& question = {})
      : checker(graph, question, true), cursor(checker.new_cursor()) {}

  bool passes(proof::Claim claim, double bound) {
    claim.kind = proof::Claim::Kind::randomised;
    claim.bound = bound;
    return proof::prove_randomised(checker.problem(), cursor.ranges(), cursor.region().slices(),
                                   claim, 1) == bound;
  }

  double search(double room) {
    Random random(0);
    Iterate point;
    const auto prove = [&](const proof::Claim& claim) { return cursor.prove(claim, claim.bound); };
    bound_by_test({checker.problem(), cursor.ranges(), cursor.region().slices(),
                   plan_test(checker.problem(), 1e12, room), prove, [] { return false; }},
                  *LowRankSolver::make(checker.problem()), point, random);
    return cursor.bound();
  }

  proof::GraphChecker checker;
  proof::GraphCursor& cursor;
};

Question any_question(Random& random, const Graph& graph, int seed) {
  Question question = random_question(random, graph, static_cast<Domain::Kind>(seed / 9 % 3));
  question.norm = kNorms[seed % 3];
  question.output_norm = kNorms[seed / 3 % 3];
  return question;
}

// For given radii the dense proof finds the least bound, so the test must turn just there.
TEST(RandomisedTest, TurnsWhereTheDenseProofDoes) {
  int compared = 0;
  for (int seed = 0; seed < case_count(540); ++seed) {
    Random random(seed, 221);
    const Graph graph =
        random_graph(random, std::array{GraphFamily::generic, GraphFamily::mixed}[seed / 27 % 2]);
    Root root(graph, any_question(random, graph, seed));
    const proof::GraphProblem& problem = root.checker.problem();
    const proof::SliceRange slices{problem.slices.count() - 1, problem.slices.count()};
    const std::unique_ptr<LowRankSolver> low_rank = LowRankSolver::make(problem);
    low_rank->start(root.cursor.ranges(), slices, widened({}, problem.inputs(), 8, random));
    for (int step = 0; step < 40; ++step) {
      low_rank->step();
    }
    proof::Claim claim;
    low_rank->propose(claim, 0.5);
    const double dense =
        proof::EllipsoidBound(problem, 1).prove(root.cursor.ranges(), slices, claim);
    const auto passes = [&](double bound) {
      claim.bound = bound;
      return proof::prove_randomised(problem, root.cursor.ranges(), slices, claim, 1) == bound;
    };
    // The test leaves out the units that reach no output, which can only lower its bound.
    const auto is_off = [](const proof::UnitBounds& unit) { return magnitude(unit.slopes) == 0; };
    if (dense > 1e-3 && dense < 1e3 && std::ranges::none_of(root.cursor.ranges().units, is_off)) {
      ++compared;
      EXPECT_TRUE(passes(dense * 1.002)) << seed;
      EXPECT_FALSE(passes(dense * 0.99999)) << seed;
    }
  }
  EXPECT_GT(compared, case_count(200));
}

TEST(RandomisedTest, HoldsTheTrueConstantOfSmallGraphs) {
  int proved = 0;
  for (int seed = 0; seed < case_count(648); ++seed) {
    Random random(seed, 222);
    const Graph graph = random_graph(random, static_cast<GraphFamily>(seed / 27 % 8));
    const Question question = any_question(random, graph, seed);
    if (const double bound = Root(graph, question).search(1e-3); bound < proof::kUnproved) {
      ++proved;
      EXPECT_LE(GraphEnumeration(graph, question).compare(bound), 0) << case_text(graph, question);
    }
  }
  EXPECT_GT(proved, case_count(648) * 3 / 4);
}

Graph diagonal_graph(const std::vector<Vector>& factors) {
  GraphBuilder builder(factors[0].size());
  GraphBuilder::Value value = GraphBuilder::input();
  for (const Vector& layer : factors) {
    value = builder.apply(value, LinearOperator::diagonal(layer));
  }
  return builder.finish(value);
}

TEST(RandomisedTest, FindsOneSingularValueAmongThousands) {
  constexpr Index kSize = 4000;
  const std::vector<Vector> spectra{Vector::Constant(kSize, 1e-3), Vector::Constant(kSize, 0.999),
                                    Vector::LinSpaced(kSize, 0, 0.999)};
  for (Vector spectrum : spectra) {
    spectrum[kSize / 3] = 1;
    for (const int exponent : {0, -600, 600}) {
      const double scale = std::ldexp(1.0, exponent);
      Root root(diagonal_graph({spectrum * std::ldexp(1.0, -exponent / 3),
                                Vector::Constant(kSize, std::ldexp(scale, exponent / 3))}));
      EXPECT_TRUE(root.passes({}, scale * 1.001)) << exponent;
      for (const double share : {1.0, 1 - 1e-15, 1 - 1e-9, 0.5, 1e-100}) {
        EXPECT_FALSE(root.passes({}, scale * share)) << exponent << " " << share;
      }
    }
  }
}

// (2^60 + 1) x - 2^60 x is x, but every pass in doubles gives 0.
TEST(RandomisedTest, RefusesWhatOnlyRoundingWouldPass) {
  GraphBuilder builder(2);
  const Matrix one = Matrix::Identity(2, 2);
  const auto large = [&](double sign) {
    return builder.dense(GraphBuilder::input(), sign * 0x1p60 * one);
  };
  const GraphBuilder::Value sum = builder.add(large(1), builder.dense(GraphBuilder::input(), one));
  Root root(builder.finish(builder.add(sum, large(-1))));
  EXPECT_FALSE(root.passes({}, 0.5));
  EXPECT_TRUE(root.passes({}, 0x1p40));
}

TEST(RandomisedTest, RefusesNumbersThatMakeNoClaim) {
  Root root(make_chain({{Matrix{{1, 1}}, Vector::Zero(1)},
                        {Matrix{{1}}, Vector::Zero(1)},
                        {Matrix{{1}, {1}}, Vector::Zero(2)}}));
  const auto with_radii = [](double radius) {
    proof::Claim claim;
    claim.radii = {{0, radius, {}}, {1, 3, {}}};
    return claim;
  };
  EXPECT_TRUE(root.passes(with_radii(2), 10));
  EXPECT_FALSE(root.passes({}, 10));
  for (const double bad : {0.0, -2.0, std::nan(""), proof::kUnproved, 1e-320, 1e308}) {
    EXPECT_FALSE(root.passes(with_radii(bad), 10)) << bad;
  }
  for (const double bad : {0.0, -10.0, std::nan(""), 1e-320}) {
    EXPECT_FALSE(root.passes(with_radii(2), bad)) << bad;
  }
}

// Rotations keep lengths, so the constant is 1 wherever all units are on.
TEST(RandomisedTest, RoundingDoesNotGrowWithDepth) {
  const double cosine = 0.6;
  const double sine = 0.8;
  const std::vector<DenseLayer> layers(
      300, {Matrix{{cosine, -sine}, {sine, cosine}}, Vector::Constant(2, 0)});
  Root root(make_chain(layers, "leaky_relu:1"));
  EXPECT_TRUE(root.passes({}, 1.0001));
  EXPECT_FALSE(root.passes({}, 1 - 1e-12));
  const double relaxed = Root(make_chain(layers, "abs")).search(4e-3);
  EXPECT_GE(relaxed, 1 - 1e-12);
  EXPECT_LE(relaxed, 1.03);
}

// The difference of neighbours along n places, with zeros beyond both ends, has the norm
// 2 cos(pi / (2 n + 2)).
TEST(WideGraphs, GetAClosedBracketThatASeedRepeats) {
  constexpr Index kPlaces = 20'000;
  const Convolution shape{.axes = {{{}, {kPlaces, kPlaces + 1, 2, 1, 1, 1}}}};
  GraphBuilder builder(kPlaces);
  const Graph graph = builder.finish(builder.activate(
      builder.apply(GraphBuilder::input(), LinearOperator::convolution(shape, Matrix{{1, -1}}),
                    Vector::Constant(kPlaces + 1, 100)),
      {Activation()}));
  CertifyOptions options = options_for(make_question(Domain::box(-1, 1)), 0.02);
  options.certificate = true;
  options.time_limit = 300;
  const CertifyResult result = certify(graph, options);
  EXPECT_TRUE(closes_on(result, 2 * std::cos(std::numbers::pi / (2 * kPlaces + 2)), 1e-12, 0.02));
  EXPECT_EQ(certify(graph, options).certificate, result.certificate);
  const Bracket verified = verify(graph, result.certificate).bracket;
  EXPECT_EQ(verified.upper(), result.bracket.upper());
  EXPECT_EQ(verified.randomised(), result.bracket.randomised());
}

// Units that are always on pass 3 x[k] - x[k + 1], whose norm is just under 4.
TEST(WideGraphs, TwoLayersThatAreNearlyAllZerosAreTakenAsSparse) {
  constexpr Index kSize = 2048;
  Network network{Matrix::Zero(kSize, kSize),
                  Vector::Constant(kSize, 10),
                  Matrix::Zero(kSize, kSize),
                  Vector::Zero(kSize),
                  {}};
  network.hidden_weight.diagonal().setConstant(3);
  network.hidden_weight.diagonal(1).setConstant(-1);
  network.output_weight.diagonal().setOnes();
  CertifyOptions options = options_for({});
  options.quick = options.certificate = true;
  const CertifyResult result = certify(network, options);
  EXPECT_NE(result.method, BoundMethod::two_layer);
  EXPECT_TRUE(contains(result, 4, 1e-6));
  EXPECT_LT(result.bracket.upper(), 4.04);
  EXPECT_EQ(verify(network, result.certificate).bracket.upper(), result.bracket.upper());
}

TEST(WideGraphs, ABracketSaysWhetherItRestsOnTheTest) {
  Random random(5);
  const Graph graph = make_chain(random_layers(random, {12, 30, 30, 3}));
  Root root(graph);
  root.checker.offer_witness({Vector::Zero(12), Vector::Ones(12)});
  root.cursor.prove({}, 0);
  EXPECT_FALSE(root.checker.bracket().randomised());
  const double bound = root.search(0.05);
  EXPECT_TRUE(root.checker.bracket().randomised());
  const Bracket verified = verify(graph, root.checker.certificate()).bracket;
  EXPECT_TRUE(verified.randomised());
  EXPECT_EQ(verified.upper(), bound);
  const CertifyResult dense = certify(graph, options_for({}, 100));
  EXPECT_FALSE(dense.bracket.randomised());
  EXPECT_LT(bound, 1.12 * dense.bracket.upper());
}

}  // namespace
}  // namespace kinkbound::support
