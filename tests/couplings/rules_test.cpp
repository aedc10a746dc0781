// Each rule's parts, against libm, differences and sampled points.
#include <gtest/gtest.h>

#include "model/question.hpp"
#include "proof/activations/elementary.hpp"
#include "proof/arithmetic/interval_arithmetic.hpp"
#include "proof/graph/region.hpp"
#include "support/general_graphs.hpp"
#include "support/networks.hpp"

namespace kinkbound::support {
namespace {

using proof::Interval;

bool holds(Interval interval, long double value) {
  return interval.low <= value && value <= interval.high;
}

TEST(IntervalArithmetic, HoldsTheFunctionsInLongDoubleAndIsNarrow) {
  Random random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const double z = random.normal() * std::exp2(12 * random.uniform() - 6);
    const auto precise = static_cast<long double>(z);
    const Interval point(z);
    const Interval size(std::abs(z));
    for (const auto& [enclosure, truth] :
         {std::pair(sin(point), std::sin(precise)), std::pair(cos(point), std::cos(precise)),
          std::pair(exp(point), std::exp(precise)),
          std::pair(log(size), std::log(std::abs(precise))), std::pair(inverse(point), 1 / precise),
          std::pair(sqrt(size), std::sqrt(std::abs(precise)))}) {
      ASSERT_TRUE(holds(enclosure, truth)) << z;
      ASSERT_LT(enclosure.high - enclosure.low, 1e-11 * (1 + std::abs(truth))) << z;
    }
  }
}

TEST(IntervalArithmetic, GivesTheWholeLineWhereThereIsNoValue) {
  for (const Interval& none : {log(Interval{0, 1}), sqrt(Interval{-1e-300, 1}),
                               Interval(1) / Interval{0, 1}, inverse(Interval{-1, 1})}) {
    EXPECT_TRUE(none.low == -HUGE_VAL && none.high == HUGE_VAL);
  }
}

TEST(ElementaryBounds, HoldValuesSlopesAndLinesAtSampledPoints) {
  Random random(2);
  for (const char* name : {"square", "sqrt", "rsqrt", "reciprocal", "exp", "log", "sin", "cos"}) {
    const Activation function = Activation::named(name);
    for (int trial = 0; trial < 500; ++trial) {
      const double low = 4 * random.normal();
      const Interval range{low, low + std::exp2(10 * random.uniform() - 7)};
      const proof::UnitBounds bounds = proof::elementary_bounds(function, range);
      for (int sample = 0; sample < 20; ++sample) {
        const double u = range.low + random.uniform() * (range.high - range.low);
        if (!std::isfinite(function(u) + function.slope(u))) {
          ASSERT_FALSE(is_bounded(bounds.slopes)) << name << " at " << u;
          continue;
        }
        ASSERT_TRUE(holds(bounds.slopes, function.slope(u))) << name << " at " << u;
        ASSERT_LE(bounds.lower.slope * u + bounds.lower.offset, function(u)) << name << " at " << u;
        ASSERT_GE(bounds.upper.slope * u + bounds.upper.offset, function(u)) << name << " at " << u;
      }
    }
  }
}

std::span<double> entries_of(Vector& vector) {
  return {vector.data(), static_cast<size_t>(vector.size())};
}

TEST(Coupling, ItsDerivativesAreThoseOfItsValues) {
  constexpr double kStep = 1e-5;
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed, 3);
    const Graph graph = random_general_graph(random, static_cast<Block>(seed % 8), 3);
    for (const GraphNode& node : graph.nodes()) {
      if (!node.coupling()) {
        continue;
      }
      Vector u(node.size());
      Vector du(node.size());
      Vector g(node.size());
      Vector other(node.size());
      for (Vector* vector : {&u, &du, &g, &other}) {
        random.fill_normal(*vector);
      }
      const auto value_at = [&](Vector point) {
        node.coupling()->value(entries_of(point), entries_of(point));
        return point;
      };
      const auto tangent_at = [&](Vector point) {
        node.coupling()->tangent(entries_of(point), entries_of(du), entries_of(point));
        return point;
      };
      const Vector tangent = tangent_at(u);
      Vector adjoint(node.size());
      Vector bend(node.size());
      node.coupling()->adjoint(entries_of(u), entries_of(g), entries_of(adjoint));
      node.coupling()->bend(entries_of(u), entries_of(du), entries_of(g), entries_of(bend));
      const Vector rise = value_at(u + kStep * du) - value_at(u - kStep * du);
      const double bent = g.dot(tangent_at(u + kStep * other) - tangent_at(u - kStep * other));
      ASSERT_LT((rise / (2 * kStep) - tangent).norm(), 1e-4 * (1 + tangent.norm())) << seed;
      ASSERT_NEAR(adjoint.dot(du), g.dot(tangent), 1e-10 * (1 + tangent.norm())) << seed;
      ASSERT_NEAR(bend.dot(other), bent / (2 * kStep), 1e-3 * (1 + bend.norm())) << seed;
    }
  }
}

/// The pre-activations of a node at some points, one a row.
Matrix pre_activations(const proof::GraphProblem& problem, Index index, const Matrix& points) {
  std::vector<GraphNode> nodes(problem.nodes.begin(), problem.nodes.begin() + index + 1);
  nodes.back().rule = {};
  GraphBuilder builder(problem.inputs());
  return evaluate(builder.finish(append_nodes(builder, GraphBuilder::input(), nodes)), points);
}

TEST(GeneralRanges, HoldThePreActivationsAtSampledPoints) {
  for (int seed = 0; seed < case_count(360); ++seed) {
    Random random(seed, 4);
    const Index inputs = 1 + random.below(4);
    const Graph graph = random_general_graph(random, static_cast<Block>(seed % kBlocks), inputs);
    const double radius = std::exp2(2 - 10 * random.uniform());
    Question question;
    question.domain = seed % 5 == 0 ? Domain() : Domain::box(-radius, radius);
    const proof::GraphProblem problem(graph, checked_question(inputs, graph.outputs(), question));
    const proof::Ranges ranges = proof::GraphRegion(problem, 1).ranges();
    ASSERT_FALSE(ranges.empty) << seed;
    const Matrix points = Matrix::NullaryExpr(
        64, inputs, [&] { return radius * std::clamp(4 * random.uniform() - 2, -1.0, 1.0); });
    for (Index index = 1; index < problem.size(); ++index) {
      const Matrix sums = pre_activations(problem, index, points);
      for (Index unit = problem.first_unit[index]; unit < problem.first_unit[index + 1]; ++unit) {
        for (const double sum : sums.col(unit - problem.first_unit[index])) {
          const Interval range = ranges.units[unit].range;
          ASSERT_TRUE(holds(range, sum) || !std::isfinite(sum))
              << "seed " << seed << ": " << sum << " is outside " << range.low << " " << range.high;
        }
      }
    }
  }
}

TEST(CoupledNode, ThrowsWhereItIsTakenForFunctionsOfSingleEntries) {
  GraphBuilder builder(3);
  const Graph graph = builder.finish(builder.softmax(GraphBuilder::input(), 3));
  const GraphNode& node = graph.nodes()[1];
  EXPECT_THROW(static_cast<void>(node.activation(0)), std::logic_error);
  EXPECT_THROW(static_cast<void>(node.activations()), std::logic_error);
  EXPECT_THROW(proof::steepest_slope(node), std::logic_error);
}

}  // namespace
}  // namespace kinkbound::support
