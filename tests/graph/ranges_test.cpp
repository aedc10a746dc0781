// The ranges of units hold every value that points of the domain give, by each method.
#include <gtest/gtest.h>

#include "model/question.hpp"
#include "proof/graph/region.hpp"
#include "proof/graph/sampled_curve.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

using proof::Interval;
using proof::RangeMethod;

const std::vector<std::string> kCurves = {"tanh",     "sigmoid",  "silu", "gelu",   "gelu_tanh",
                                          "softplus", "softsign", "elu",  "elu:-2", "relu6"};

Interval drawn_range(Random& random) {
  const double middle = random.normal() * std::exp2(8 * random.uniform() - 3);
  const double reach = std::exp2(24 * random.uniform() - 14);
  return {middle - reach, middle + reach};
}

TEST(SampledCurve, LinesAndParabolasClearTheActivation) {
  Random random(2301);
  for (int trial = 0; trial < 1000; ++trial) {
    const Activation activation = Activation::named(kCurves[trial % kCurves.size()]);
    const Interval range = drawn_range(random);
    const double middle = (range.low + range.high) / 2;
    const double reach = (range.high - middle) * random.uniform();
    const double slack = range.high - middle - reach;
    const Interval rest{middle - slack, middle + slack};
    const proof::UnitBounds unit = proof::unit_bounds(activation, range);
    const proof::SampledCurve curve(activation, range, 32, true);
    const double slope = curve.middle_slope();
    const auto under = curve.nearest_parabola(0, slope, reach, rest);
    const auto over = curve.nearest_parabola(1, slope, reach, rest);
    const Interval offsets = proof::line_offsets(activation, 0.3, range);
    for (int sample = 0; sample < 300; ++sample) {
      const double t = reach * std::clamp(2.2 * random.uniform() - 1.1, -1.0, 1.0);
      const double u = t + middle + slack * std::clamp(4 * random.uniform() - 2, -1.0, 1.0);
      const double value = activation(u);
      const double error = 1e-14 * (1 + std::abs(u));
      ASSERT_LE(unit.lower.slope * u + unit.lower.offset, value + error) << trial;
      ASSERT_GE(unit.upper.slope * u + unit.upper.offset, value - error) << trial;
      ASSERT_LE(slope * u + under.offset + under.curvature * t * t, value + error) << trial;
      ASSERT_GE(slope * u + over.offset + over.curvature * t * t, value - error) << trial;
      ASSERT_LE(offsets.low, value - 0.3 * u + error) << trial;
      ASSERT_GE(offsets.high, value - 0.3 * u - error) << trial;
    }
  }
}

TEST(SampledCurve, AConvexUnitLiesBetweenItsTangentAndItsChord) {
  const Activation softplus = Activation::named("softplus");
  const proof::UnitBounds unit = proof::unit_bounds(softplus, {-2, 2});
  EXPECT_NEAR(unit.lower.slope, 0.5, 1e-9);
  EXPECT_NEAR(unit.lower.offset, std::log(2), 1e-9);
  EXPECT_NEAR(unit.upper.slope, 0.5, 1e-9);
  EXPECT_NEAR(unit.upper.offset, softplus(2) - 1, 1e-9);
}

proof::Ranges ranges_by(RangeMethod method, const Graph& graph, const Domain& domain) {
  proof::GraphProblem problem(
      graph, checked_question(graph.inputs(), graph.outputs(), make_question(domain)));
  problem.range_method = method;
  return proof::GraphRegion(problem, 1).ranges();
}

Vector pre_activations(const std::vector<DenseLayer>& layers, const Activation& activation,
                       Vector values) {
  Vector all;
  for (const DenseLayer& layer : std::span(layers).first(layers.size() - 1)) {
    const Vector own = layer.weight * values + layer.bias;
    all.conservativeResize(all.size() + own.size());
    all.tail(own.size()) = own;
    values = own.unaryExpr(activation);
  }
  return all;
}

// With so few inputs, corners and samples come close to the true ends.
TEST(UnitRanges, HoldEveryPointOfABoxOrABall) {
  Random random(2302);
  for (int trial = 0; trial < 120; ++trial) {
    const std::string& name = kCurves[trial % kCurves.size()];
    const Index inputs = 1 + random.below(4);
    const auto layers = random_layers(random, {inputs, 12, 1 + random.below(9), 7, 3, 1});
    const double radius = std::exp2(7 * random.uniform() - 5);
    const Vector center = grid_matrix(random, inputs, 1);
    const bool round = trial % 3 == 0;
    const Domain domain = round ? Domain::ball(radius, center)
                                : Domain::box(center.array() - radius, center.array() + radius);
    const proof::Ranges ranges = ranges_by(RangeMethod::tangents, make_chain(layers, name), domain);
    for (int sample = 0; sample < 300; ++sample) {
      Vector step(inputs);
      random.fill_normal(step);
      step = round ? Vector(step / std::max(step.norm(), 1.0)) : step.cwiseMax(-1).cwiseMin(1);
      const Vector all = pre_activations(layers, Activation::named(name), center + radius * step);
      for (Index unit = 0; unit < all.size(); ++unit) {
        ASSERT_LE(ranges.units[unit].range.low, all[unit] + 1e-12) << trial;
        ASSERT_GE(ranges.units[unit].range.high, all[unit] - 1e-12) << trial;
      }
    }
  }
}

// softplus(x) + softplus(-x) is even, so each pair of units below cancels and the sum is 0. Lines
// cannot see that, and leave 16 (softplus(1) - 1 / 2 - log 2) = 1.9 on either side.
TEST(UnitRanges, StraysCancelToSecondOrder) {
  constexpr Index kUnits = 32;
  const Vector signs = Vector::NullaryExpr(kUnits, [](Index j) { return j % 2 == 0 ? 1 : -1; });
  const Vector turns = Vector::NullaryExpr(kUnits, [](Index j) { return j % 4 < 2 ? 1 : -1; });
  const Graph graph = make_chain({{signs, Vector::Zero(kUnits)},
                                  {turns.transpose(), Vector::Zero(1)},
                                  {Matrix::Ones(1, 1), Vector::Zero(1)}},
                                 "softplus");
  const auto reach_by = [&](RangeMethod method) {
    return magnitude(ranges_by(method, graph, Domain::box(-1, 1)).units.back().range);
  };
  EXPECT_GT(reach_by(RangeMethod::chords), 1.9);
  EXPECT_LT(reach_by(RangeMethod::tangents), 0.3);
}

TEST(UnitRanges, TuningNarrowsACombination) {
  Random random(2303);
  const Graph graph = make_chain(random_layers(random, {6, 20, 20, 4, 1}), "tanh");
  const proof::GraphProblem problem(graph,
                                    checked_question(6, 1, make_question(Domain::box(-2, 2))));
  proof::GraphRegion region(problem, 1);
  proof::BackSubstitution substitution(problem, 1);
  const std::vector<proof::Seed> seeds{{40, 0, 1}, {41, 0, -1}};
  const double plain = substitution.tuned_maxima(region.ranges(), seeds, 1, region, {})[0];
  EXPECT_LT(substitution.tuned_maxima(region.ranges(), seeds, 1, region, {4})[0], plain);
}

}  // namespace
}  // namespace kinkbound::support
