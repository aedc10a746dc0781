#include <gtest/gtest.h>

#include <tuple>

#include "certify/graph/sweeps.hpp"
#include "proof/graph/checker.hpp"
#include "proof/graph/folding.hpp"
#include "support/brackets.hpp"
#include "support/graph_enumeration.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

constexpr double kDeepGap = 1e-4;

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

testing::AssertionResult holds_the_truth(const GraphEnumeration& truth,
                                         const CertifyResult& result) {
  if (truth.compare(result.bracket.upper()) > 0) {
    return testing::AssertionFailure() << "UNSOUND upper end: " << bracket_text(result);
  }
  if (result.bracket.lower() < 0 || truth.compare(result.bracket.lower()) < 0) {
    return testing::AssertionFailure() << "UNSOUND lower end: " << bracket_text(result);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult closes_on_the_truth(const GraphEnumeration& truth,
                                             const CertifyResult& result) {
  const testing::AssertionResult sound = holds_the_truth(truth, result);
  // Paths may cancel to a constant of 0, where rounding allows no relative gap.
  const bool vanishes = result.bracket.upper() < 1e-9 && truth.compare(0) == 0;
  return !sound || vanishes ? sound : is_closed(result, kDeepGap);
}

testing::AssertionResult verifies(const Graph& graph, const CertifyResult& result) {
  try {
    const Bracket checked = verify(graph, result.certificate, options_for({}).run).bracket;
    return testing::AssertionResult(checked.upper() == result.bracket.upper() &&
                                    checked.lower() == result.bracket.lower());
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << error.what();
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
    const CertifyResult result = certify(graph, options);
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

void add_random_measures(Random& random, const Graph& graph, Question& question) {
  const auto scales = [&](Index count) -> Vector {
    return Vector::NullaryExpr(count * random.below(2),
                               [&] { return std::exp2(8 * random.uniform() - 4); });
  };
  question.input_scale = scales(graph.inputs());
  question.output_scale = scales(question.margin ? 0 : graph.outputs());
  const Domain& domain = question.domain;
  const bool all_vary = random.below(2) == 0;
  for (Index k = 0; k < graph.inputs() && !all_vary; ++k) {
    const bool fixed = domain.kind() == Domain::Kind::box && domain.lower()[k] == domain.upper()[k];
    if (!fixed && random.below(3) > 0) {
      question.inputs.push_back(k);
    }
  }
}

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
    const CertifyResult result = certify(graph, options);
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
    const proof::LineRange lines = cursor.region().lines();
    const std::unique_ptr<Sweeps> sweeps = Sweeps::make(problem);
    sweeps->start(cursor.ranges(), lines, widened({}, problem.inputs(), 8, random));
    for (int step = 0; step < 40; ++step) {
      sweeps->step();
    }
    proof::Claim claim;
    sweeps->propose(claim, 0.5);
    const double whole = proof::EllipsoidBound(problem, 1).prove(cursor.ranges(), lines, claim);
    const double folded = proof::prove_folded(problem, cursor.ranges(), lines, claim, 1);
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
    const CertifyResult deep = certify(graph, options_for(question, kDeepGap));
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
