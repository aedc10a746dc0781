// Cells against the exact constants of small graphs, most of them degenerate.
#include <gtest/gtest.h>

#include "certify/cells/method.hpp"
#include "certify/graph/method.hpp"
#include "support/graph_truth.hpp"

namespace kinkbound::support {
namespace {

struct CellCase {
  Graph graph;
  CertifyOptions options;

  [[nodiscard]] GraphEnumeration truth() const { return {graph, options.question}; }
  [[nodiscard]] std::string text() const { return case_text(graph, options.question); }
};

CellCase random_cell_case(int seed, GraphFamily family, Domain::Kind kind) {
  Random random(seed, 200 + 10 * static_cast<int>(family) + static_cast<int>(kind));
  const Graph graph = random_graph(random, family);
  Question question = random_question(random, graph, kind);
  question.norm = kNorms[seed % 3];
  question.output_norm = kNorms[seed / 3 % 3];
  if (seed % 4 == 0) {
    add_random_measures(random, graph, question);
  }
  CertifyOptions options = options_for(question, kDeepGap);
  options.certificate = true;
  return {graph, options};
}

class CellsAgainstEnumeration
    : public testing::TestWithParam<std::tuple<GraphFamily, Domain::Kind>> {};

// Alone, cells may leave open a cell that touches a ball, and weights near the ends of float64.
TEST_P(CellsAgainstEnumeration, CloseOnTheTrueConstant) {
  const auto [family, kind] = GetParam();
  for (int seed = 0; seed < case_count(100); ++seed) {
    const CellCase drawn = random_cell_case(seed, family, kind);
    const GraphEnumeration truth = drawn.truth();
    std::optional<CertifyResult> result = certify_by<CellMethod>(drawn.graph, drawn.options);
    if (result) {
      EXPECT_TRUE(holds_the_truth(truth, *result)) << "seed " << seed << drawn.text();
      EXPECT_TRUE(verifies(drawn.graph, *result)) << "seed " << seed << drawn.text();
    }
    if (!result || kind == Domain::Kind::ball || family == GraphFamily::scaled) {
      result = certify(drawn.graph, drawn.options);
    }
    EXPECT_TRUE(closes_on_the_truth(truth, *result)) << "seed " << seed << drawn.text();
  }
}

TEST_P(CellsAgainstEnumeration, StaySoundWithSpoiledVertices) {
  const auto [family, kind] = GetParam();
  for (int seed = 0; seed < case_count(60); ++seed) {
    const CellCase drawn = random_cell_case(seed, family, kind);
    const proof::CellSettings settings{.spoiler = std::pow(10.0, -(seed % 12))};
    if (const auto result = certify_by<CellMethod>(drawn.graph, drawn.options, settings)) {
      EXPECT_TRUE(holds_the_truth(drawn.truth(), *result)) << "seed " << seed << drawn.text();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , CellsAgainstEnumeration,
    testing::Combine(testing::Values(GraphFamily::generic, GraphFamily::integer,
                                     GraphFamily::unbiased, GraphFamily::dead,
                                     GraphFamily::repeated, GraphFamily::scaled, GraphFamily::mixed,
                                     GraphFamily::branched),
                     testing::Values(Domain::Kind::all, Domain::Kind::ball, Domain::Kind::box)));

TEST(Cells, WriteTheSameCertificateAtEveryVectorWidth) {
  for (int seed = 0; seed < case_count(16); ++seed) {
    Random random(seed, 191);
    const Index inputs = 1 + seed % 8;
    const Graph graph = make_chain(random_layers(random, {inputs, 6, 5, 4, 2}));
    CertifyOptions options = options_for(
        make_question(seed < 5 ? Domain() : Domain::box(-1, 1), kNorms[seed % 3]), 1e-3);
    options.certificate = true;
    const auto at_width = [&](int lanes) {
      return certify_by<CellMethod>(graph, options, proof::CellSettings{lanes})->certificate;
    };
    EXPECT_TRUE(at_width(8) == at_width(4) && at_width(4) == at_width(2)) << seed;
  }
}

TEST(Cells, AgreeWithTheGraphMethodOnMoreInputsAndThreads) {
  for (int seed = 0; seed < case_count(20); ++seed) {
    Random random(seed, 192);
    const Graph graph =
        make_chain(random_layers(random, {4 + seed % 5, 8, 8, seed % 3 == 0 ? 20 : 3}));
    CertifyOptions options = options_for(make_question(Domain::box(-1, 0.5)), 1e-3);
    const CertifyResult other = *certify_by<GraphMethod>(graph, options);
    options.run.threads = 2;
    options.certificate = true;
    const CertifyResult result = *certify_by<CellMethod>(graph, options);
    EXPECT_TRUE(is_closed(result, 1e-3)) << seed;
    EXPECT_TRUE(overlap(result, other)) << seed;
    EXPECT_TRUE(verifies(graph, result)) << seed;
  }
}

TEST(Cells, TakeVastSidesAsUnbounded) {
  for (int seed = 0; seed < case_count(90); ++seed) {
    Random random(seed, 193);
    const Graph graph = random_graph(random, static_cast<GraphFamily>(seed % 3));
    Vector lower(graph.inputs());
    Vector upper(graph.inputs());
    for (Index k = 0; k < graph.inputs(); ++k) {
      lower[k] = std::array{-3e38, -1e6, 0.0, -1.0, 2.0}[random.below(5)];
      upper[k] = std::array{3e38, 1e6, 3.0}[random.below(3)];
    }
    const Question question = make_question(Domain::box(lower, upper));
    CertifyOptions options = options_for(question, kDeepGap);
    options.certificate = true;
    const CertifyResult result = certify(graph, options);
    EXPECT_TRUE(closes_on_the_truth(GraphEnumeration(graph, question), result))
        << "seed " << seed << case_text(graph, question);
    EXPECT_TRUE(verifies(graph, result)) << seed;
  }
}

/// The largest slope between neighbours on a grid over [-1, 1]^2, in the 1-norm.
double steepest_on_a_grid(const Graph& graph) {
  constexpr Index kSide = 200;
  Matrix points(kSide * kSide, 2);
  for (Index k = 0; k < points.rows(); ++k) {
    const Index row = k / kSide;
    points.row(k) << static_cast<double>(row), static_cast<double>(k % kSide);
  }
  points = points.array() * (2.0 / (kSide - 1)) - 1;
  const Matrix values = evaluate(graph, points);
  double rise = 0;
  for (Index k = 0; k + kSide < points.rows(); ++k) {
    rise = std::max(rise, (values.row(k + kSide) - values.row(k)).lpNorm<1>());
    rise = (k + 1) % kSide == 0 ? rise
                                : std::max(rise, (values.row(k + 1) - values.row(k)).lpNorm<1>());
  }
  return rise * (kSide - 1) / 2;
}

TEST(Cells, CloseUnderASmoothLastActivation) {
  for (int seed = 0; seed < case_count(24); ++seed) {
    Random random(seed, 194);
    GraphBuilder builder(2);
    const Graph body = make_chain(random_layers(random, {2, 8, 8, 1 + seed % 2}));
    const auto head =
        Activation::named(std::array{"tanh", "sigmoid", "softplus", "gelu"}[seed / 2 % 4]);
    auto value = builder.activate(append_graph(builder, GraphBuilder::input(), body), {head});
    value = seed % 3 == 0 ? builder.dense(value, grid_matrix(random, 2, body.outputs())) : value;
    const Graph graph = builder.finish(value);
    CertifyOptions options = options_for(make_question(Domain::box(-1, 1), Norm::l1), 1e-3);
    options.certificate = true;
    const CertifyResult result = certify(graph, options);
    EXPECT_EQ(result.method, BoundMethod::cells);
    EXPECT_TRUE(is_closed(result, 1e-3)) << seed;
    EXPECT_GE(result.bracket.upper(), steepest_on_a_grid(graph) * (1 - 1e-9)) << seed;
    EXPECT_TRUE(verifies(graph, result)) << seed;
  }
}

TEST(Cells, HoldABracketWhereverTheyAreStopped) {
  Random random(195);
  const Graph graph = make_chain(random_layers(random, {3, 24, 24, 24, 2}));
  CertifyOptions options = options_for({}, 1e-3);
  const CertifyResult closed = certify(graph, options);
  ASSERT_TRUE(is_closed(closed, 1e-3));
  options.certificate = true;
  for (const double seconds : {0.0, 0.001, 0.004, 0.016}) {
    options.time_limit = seconds;
    const CertifyResult early = *certify_by<CellMethod>(graph, options);
    EXPECT_TRUE(overlap(early, closed));
    EXPECT_TRUE(verifies(graph, early));
  }
}

}  // namespace
}  // namespace kinkbound::support
