#include <gtest/gtest.h>

#include <tuple>

#include "certify/graph/method.hpp"
#include "proof/graph/checker.hpp"
#include "proof/graph/folding.hpp"
#include "support/graph_truth.hpp"

namespace kinkbound::support {
namespace {

TEST(GraphEnumerationOracle, AgreesWithTheTwoLayerOracle) {
  for (int seed = 0; seed < case_count(40); ++seed) {
    Random random(seed);
    const Network network = random_network(random, Family::mixed);
    const Question question = random_question(random, network, static_cast<Domain::Kind>(seed % 3));
    const Enumeration flat(network, question);
    const Graph graph(network);
    const GraphEnumeration deep(graph, question);
    for (double bound = 0.125; bound < 64; bound *= 1.25) {
      EXPECT_EQ(flat.compare(kNorms[seed / 3 % 3], bound),
                deep.compare(kNorms[seed / 3 % 3], bound));
    }
  }
}

class DeepAgainstEnumeration
    : public testing::TestWithParam<std::tuple<GraphFamily, Domain::Kind>> {};

TEST_P(DeepAgainstEnumeration, TheBracketClosesOnTheTrueConstant) {
  const auto [family, kind] = GetParam();
  for (int seed = 0; seed < case_count(100); ++seed) {
    Random random(seed, 10 * static_cast<int>(family) + static_cast<int>(kind));
    const Graph graph = random_graph(random, family);
    Question question = random_question(random, graph, kind);
    question.norm = kNorms[seed % 3];
    const GraphEnumeration truth(graph, question);
    CertifyOptions options = options_for(question, kDeepGap);
    options.certificate = true;
    options.quick = seed % 10 == 9;
    options.time_limit = 300;
    const CertifyResult result = *certify_by<GraphMethod>(graph, options);
    EXPECT_TRUE((options.quick ? holds_the_truth : closes_on_the_truth)(truth, result))
        << "seed " << seed << case_text(graph, question);
    EXPECT_TRUE(verifies(graph, result)) << "seed " << seed << case_text(graph, question);
  }
}

INSTANTIATE_TEST_SUITE_P(
    , DeepAgainstEnumeration,
    testing::Combine(testing::Values(GraphFamily::generic, GraphFamily::integer,
                                     GraphFamily::unbiased, GraphFamily::dead,
                                     GraphFamily::repeated, GraphFamily::scaled, GraphFamily::mixed,
                                     GraphFamily::branched),
                     testing::Values(Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box)));

TEST(ScalesAndMixedNorms, TheBracketClosesOnTheTrueConstant) {
  for (int seed = 0; seed < case_count(540); ++seed) {
    Random random(seed, 97);
    const Graph graph = seed % 4 == 0 ? Graph(random_network(random, Family::mixed))
                                      : random_graph(random, GraphFamily::generic);
    Question question = random_question(random, graph, static_cast<Domain::Kind>(seed / 9 % 3));
    question.norm = kNorms[seed % 3];
    question.output_norm = kNorms[seed / 3 % 3];
    add_random_measures(random, graph, question);
    CertifyOptions options = options_for(question, kDeepGap);
    options.certificate = true;
    const CertifyResult result = *certify_by<GraphMethod>(graph, options);
    EXPECT_TRUE(closes_on_the_truth(GraphEnumeration(graph, question), result))
        << "seed " << seed << case_text(graph, question);
    EXPECT_TRUE(verifies(graph, result)) << "seed " << seed;
  }
}

// Each input becomes the mean of 64, which keeps the box and divides the constant by 8.
TEST(BoxesOfManyInputs, CloseOnTheConstantOfTheSmallGraph) {
  for (int seed = 0; seed < case_count(30); ++seed) {
    Random random(seed, 88);
    std::vector<DenseLayer> layers = random_layers(random, {2, 5, 4, 2});
    const Question question = make_question(Domain::box(-0.5, 0.5).in_dimension(2));
    const Graph small = make_chain(layers);
    const GraphEnumeration truth(small, question);
    layers[0].weight = Matrix(layers[0].weight.replicate(1, 64) / 64);
    const Graph wide = make_chain(layers);
    CertifyOptions options = options_for(make_question(Domain::box(-0.5, 0.5)), kDeepGap);
    options.certificate = true;
    const CertifyResult result = certify(wide, options);
    EXPECT_TRUE(is_closed(result, kDeepGap)) << seed;
    EXPECT_LE(truth.compare(8 * result.bracket.upper()), 0) << seed;
    EXPECT_GE(truth.compare(8 * result.bracket.lower()), 0) << seed;
    EXPECT_TRUE(verifies(wide, result)) << seed;
  }
}

TEST(Folding, ProvesWhatTheWholeGraphDoes) {
  for (int seed = 0; seed < case_count(270); ++seed) {
    Random random(seed, 89);
    const Graph graph =
        random_graph(random, seed % 2 == 0 ? GraphFamily::mixed : GraphFamily::branched);
    Question question = random_question(random, graph, static_cast<Domain::Kind>(seed / 9 % 3));
    question.norm = kNorms[seed % 3];
    question.output_norm = kNorms[seed / 3 % 3];
    proof::GraphChecker checker(graph, question, false);
    proof::GraphCursor& cursor = checker.new_cursor();
    const proof::GraphProblem& problem = checker.problem();
    const proof::SliceRange slices = cursor.region().slices();
    const std::unique_ptr<LowRankSolver> low_rank = LowRankSolver::make(problem);
    low_rank->start(cursor.ranges(), slices, widened({}, problem.inputs(), 8, random));
    for (int step = 0; step < 40; ++step) {
      low_rank->step();
    }
    proof::Claim claim;
    low_rank->propose(claim, 0.5);
    const double whole = proof::EllipsoidBound(problem, 1).prove(cursor.ranges(), slices, claim);
    const double folded = proof::prove_folded(problem, cursor.ranges(), slices, claim, 1);
    if (whole < 1e3 && whole > 1e-3) {
      EXPECT_NEAR(folded, whole, 1e-4 * whole) << seed << case_text(graph, question);
      EXPECT_LE(GraphEnumeration(graph, question).compare(folded), 0) << seed;
    }
  }
}

TEST(DeepMethodOnTwoLayers, ClosesOnTheSameConstant) {
  for (int seed = 0; seed < case_count(210); ++seed) {
    Random random(seed, 99);
    const Network network = random_network(random, static_cast<Family>(seed % 7));
    Question question = random_question(random, network, static_cast<Domain::Kind>(seed % 3));
    question.norm = kNorms[random.below(3)];
    const Graph graph = as_deep_graph(network);
    ASSERT_EQ(graph.two_layer(), nullptr);
    const CertifyResult flat = certify(network, options_for(question));
    const CertifyResult deep = *certify_by<GraphMethod>(graph, options_for(question, kDeepGap));
    EXPECT_TRUE(overlap(flat, deep)) << case_text(network, question);
    if (flat.bracket.lower() > 0) {
      EXPECT_TRUE(is_closed(deep, kDeepGap)) << case_text(network, question);
    }
  }
}

TEST(DeepMethodOnTwoLayers, FindsTheSameRelaxation) {
  for (int seed = 0; seed < case_count(10); ++seed) {
    Random random(seed, 98);
    const Network network = grid_network(random, 12, 40, 1 + seed % 4);
    CertifyOptions options = options_for(make_question({}, kNorms[seed % 3]));
    options.quick = true;
    const double flat = certify(network, options).bracket.upper();
    EXPECT_NEAR(certify(as_deep_graph(network), options).bracket.upper(), flat, 2e-3 * flat);
  }
}

}  // namespace
}  // namespace kinkbound::support
