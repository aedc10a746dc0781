#include "kinkbound/values.hpp"

#include <gtest/gtest.h>

#include "certify/values/pairing.hpp"
#include "certify/values/square_solver.hpp"
#include "kinkbound/diff.hpp"
#include "kinkbound/error.hpp"
#include "proof/certificate/certificate.hpp"
#include "proof/values/checker.hpp"
#include "proof/values/secants.hpp"
#include "support/general_graphs.hpp"
#include "support/graphs.hpp"

namespace kinkbound {
namespace {

/// Points of a box, most of their coordinates at an end.
Matrix points_in(Random& random, const Vector& center, double reach) {
  Matrix points(300, center.size());
  for (Index row = 0; row < points.rows(); ++row) {
    for (Index k = 0; k < center.size(); ++k) {
      points(row, k) = center[k] + reach * std::clamp(4 * random.uniform() - 2, -1.0, 1.0);
    }
  }
  return points;
}

TEST(Secants, HoldEverySecantAndLittleMore) {
  Random random(1);
  for (const char* name : {"relu", "hardtanh", "abs", "tanh", "sigmoid", "gelu", "gelu_tanh",
                           "silu", "softplus", "elu:2", "softsign"}) {
    const Activation activation = Activation::named(name);
    for (int trial = 0; trial < 100; ++trial) {
      const double anchor = trial % 10 == 0 ? 0 : 2 * random.normal();
      const proof::Interval range{anchor - 3 * random.uniform(), anchor + 3 * random.uniform()};
      const proof::Interval slopes = proof::secant_slopes(activation, {anchor, anchor}, range);
      double least = HUGE_VAL;
      double most = -HUGE_VAL;
      for (int step = 1; step <= 200; ++step) {
        for (const double end : {range.low, range.high}) {
          const double z = anchor + (end - anchor) * step / 200;
          const double secant = (activation(z) - activation(anchor)) / (z - anchor);
          least = std::min(least, secant);
          most = std::max(most, secant);
        }
      }
      SCOPED_TRACE(testing::Message() << name << " at " << anchor);
      EXPECT_LE(slopes.low, least + 1e-9);
      EXPECT_GE(slopes.high, most - 1e-9);
      EXPECT_LE(slopes.high - slopes.low, 1.3 * (most - least) + 0.1);
    }
  }
}

void expect_sound_values(const Graph& graph, const Graph& other, Random& random) {
  const Vector center = Vector::Constant(graph.inputs(), 0.25);
  const Matrix points = points_in(random, center, 0.125);
  const Matrix values = evaluate(graph, points);
  const double room = 1e-9 * (1 + values.cwiseAbs().maxCoeff());
  const Question box{.domain = Domain::box(0.125, 0.375), .output = {}, .margin = {}};

  const RangeResult ranged =
      range(graph, {.question = box, .time_limit = 0.01, .certificate = true});
  EXPECT_LE((values.rowwise() - ranged.ranges.most.transpose()).maxCoeff(), room);
  EXPECT_GE((values.rowwise() - ranged.ranges.least.transpose()).minCoeff(), -room);
  const Vector reached = evaluate(graph, ranged.ranges.most_points).diagonal();
  EXPECT_GE((reached - ranged.ranges.most_attained).minCoeff(), -room);
  EXPECT_EQ(verify_range(graph, ranged.certificate).most, ranged.ranges.most);

  const NoisyStates around{center.transpose(), Vector::Constant(center.size(), 0.125)};
  const SensitivityResult noisy =
      sensitivity(graph, around, {.time_limit = 0.01, .certificate = true});
  const Matrix changes = (values.rowwise() - evaluate(graph, around.states).row(0)).cwiseAbs();
  EXPECT_LE((changes.rowwise() - noisy.changes.upper.row(0)).maxCoeff(), room);
  EXPECT_EQ(verify_sensitivity(graph, noisy.certificate).upper, noisy.changes.upper);

  const DiffResult compared =
      diff(graph, other, {.question = box, .time_limit = 0.01, .run = {}, .certificate = true});
  const DiffBounds largest = compared.largest.value();
  EXPECT_LE((values - evaluate(other, points)).rowwise().norm().maxCoeff(), largest.upper + room);
  EXPECT_LE(largest.lower, verify_diff(graph, other, compared.certificate).largest.value().upper);
}

/// The same steps, with their biases moved a little.
Graph nudged(const Graph& graph, Random& random) {
  std::vector<GraphNode> nodes = graph.nodes();
  for (GraphNode& node : std::span(nodes).subspan(1)) {
    node.bias[0] += 0.01 * random.uniform();
  }
  GraphBuilder builder(graph.inputs());
  return builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

TEST(Values, HoldOnRandomGraphs) {
  for (int seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = support::random_graph(random, static_cast<support::GraphFamily>(seed % 8));
    expect_sound_values(graph, nudged(graph, random), random);
  }
}

/// Proves each goal by squares, from the iterations' claim and from spoilt ones. Returns how many
/// of the first came within twice the spread that the points show.
int expect_sound_squares(const proof::ValueGraph& graph, const Domain& domain, Random& random) {
  const proof::ValueProblem problem(graph, proof::ValueRegion(domain), 1, [] { return false; });
  Matrix points = points_in(random, Vector::Constant(graph.joint().inputs(), 0.25), 0.5);
  for (auto point : points.rowwise()) {
    const Eigen::RowVectorXd offset = point.array() - 0.25;
    point -= domain.radius() > 0 ? (1 - 0.4999 / offset.norm()) * offset : 0 * offset;
  }
  Matrix values = evaluate(graph.judged(), points);
  if (graph.is_norm()) {
    values = graph.norm() == Norm::l2 ? Matrix(values.rowwise().norm())
                                      : Matrix(values.cwiseAbs().rowwise().sum());
  }
  proof::ValueChecker checker(problem);
  int near = 0;
  for (Index goal = 0;
       goal < (graph.is_norm() ? 1 : graph.goals()) && checker.square_form() != nullptr; ++goal) {
    const Vector own = proof::ValueGraph::sign_of(goal) * values.col(goal / 2);
    const double seen = own.maxCoeff() - 1e-10 * (1 + own.cwiseAbs().maxCoeff());
    SquareSolver solver(problem, *checker.square_form(), goal, {}, random);
    solver.iterate(40, 0.2, [] { return false; });
    proof::Claim claim;
    solver.propose(0.05, claim);
    const double bound = checker.complete_squares(goal, solver, claim);
    EXPECT_GE(graph.finished(goal, bound), seen);
    EXPECT_EQ(proof::bound_by_squares(problem, problem.ranges(), checker.box(), goal, claim),
              bound);
    near += graph.finished(goal, bound) <= 2 * own.maxCoeff() - own.minCoeff() ? 1 : 0;
    for (int trial = 0; trial < 10; ++trial) {
      claim.multipliers[random.below(std::ssize(claim.multipliers))].weight *= 1 + random.normal();
      if (!claim.tilts.empty()) {
        proof::Tilt& tilt = claim.tilts[random.below(std::ssize(claim.tilts))];
        tilt = {tilt.unit, tilt.slope + random.normal(), tilt.weight * random.normal()};
      }
      EXPECT_GE(graph.finished(goal, checker.proved_bound(goal, claim)), seen);
    }
  }
  return near;
}

TEST(Squares, HoldOnRandomGraphsWhateverTheClaim) {
  int near = 0;
  for (int seed = 0; seed < 240; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = support::random_graph(random, static_cast<support::GraphFamily>(seed % 8));
    const Graph other = nudged(graph, random);
    const Vector center = Vector::Constant(graph.inputs(), 0.25);
    const bool round = seed / 8 % 2 == 1;
    const Domain domain =
        round ? Domain::ball(0.5, center) : Domain::box(-0.25, 0.75).in_dimension(graph.inputs());
    near += expect_sound_squares({graph, round}, domain, random);
    const Question question{
        .domain = domain, .norm = static_cast<Norm>(seed % 3), .output = {}, .margin = {}};
    const auto pairing = pair_units(graph, other, points_in(random, center, 0.5));
    near += expect_sound_squares({graph, other, question, pairing, round}, domain, random);
  }
  EXPECT_GE(near, 500);
}

TEST(Values, HoldOnGraphsWithCouplings) {
  int answered = 0;
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Graph graph = support::random_general_graph(
        random, static_cast<support::Block>(seed % support::kBlocks), 2);
    try {
      expect_sound_values(graph, nudged(graph, random), random);
      ++answered;
    } catch (const InputError&) {
      // No finite bound was proved.
    }
  }
  EXPECT_GE(answered, 34);
}

// Wherever a certificate holds one of its stated bounds, a smaller one is put in its place.
TEST(Values, AnUnderstatedCertificateIsRejected) {
  Random random(2);
  const Graph graph = support::make_chain(support::random_layers(random, {7, 8, 8, 1}));
  const RangeResult result =
      range(graph, {.question = {.domain = Domain::box(-1, 1), .output = {}, .margin = {}},
                    .time_limit = 100,
                    .certificate = true});
  const auto bytes_of = [](double value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const double most = result.ranges.most[0];
  std::string forged = result.certificate.substr(0, result.certificate.size() - 4);
  int replaced = 0;
  for (size_t at = forged.find(bytes_of(most)); at != std::string::npos;
       at = forged.find(bytes_of(most))) {
    forged.replace(at, 8, bytes_of(result.ranges.most_attained[0] - 1e-6));
    ++replaced;
  }
  proof::seal(forged);
  ASSERT_GT(replaced, 0);
  EXPECT_THROW(verify_range(graph, forged), CertificateRejected);
  EXPECT_THROW(verify(graph, result.certificate), CertificateRejected);
  EXPECT_THROW(verify_sensitivity(graph, result.certificate), CertificateRejected);
}

TEST(Values, NoChangedByteProvesAFalseRange) {
  Random random(3);
  const Graph graph = support::make_chain(support::random_layers(random, {7, 4, 4, 1}));
  const RangeResult result =
      range(graph, {.question = {.domain = Domain::box(-1, 1), .output = {}, .margin = {}},
                    .time_limit = 100,
                    .certificate = true});
  int rejected = 0;
  for (int trial = 0; trial < 600; ++trial) {
    std::string changed = result.certificate.substr(0, result.certificate.size() - 4);
    // The header, with the domain, comes before this.
    changed[170 + random.below(std::ssize(changed) - 170)] = static_cast<char>(random.bits());
    proof::seal(changed);
    try {
      const OutputRanges proved = verify_range(graph, changed);
      EXPECT_GE(proved.most[0], result.ranges.most_attained[0]);
      EXPECT_LE(proved.least[0], result.ranges.least_attained[0]);
    } catch (const CertificateRejected&) {
      ++rejected;
    } catch (const InputError&) {
      ++rejected;
    }
  }
  EXPECT_GT(rejected, 0);
}

}  // namespace
}  // namespace kinkbound
