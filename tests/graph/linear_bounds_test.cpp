// Linear bounds against exact rationals. On tiny regions, rounding is all the room that they have.
#include <gtest/gtest.h>

#include "proof/rows/leads.hpp"
#include "proof/witness/enclose.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

using proof::Interval;
using proof::RangeEffort;

enum class Hazard : std::uint8_t { none, cancellation, underflow, overflow };

/// Units of these layers come in pairs, which are equal and cancel if that is the hazard.
Graph hazardous_chain(Random& random, Hazard hazard) {
  const auto names = std::array{"relu", "relu", "leaky_relu:0.3", "abs", "hardtanh"};
  std::vector<DenseLayer> layers;
  Index inputs = 1 + random.below(4);
  for (Index left = 2 + random.below(3); left > 0; --left) {
    const Index width = 2 + 2 * random.below(6);
    DenseLayer layer = random_layer(random, GraphFamily::generic, width, inputs);
    for (Index j = 0; hazard == Hazard::cancellation && j < width; j += 2) {
      for (Index k = 0; !layers.empty() && k < inputs; k += 2) {
        layer.weight(j, k) *= std::exp2(random.below(55));
        layer.weight(j, k + 1) -= layer.weight(j, k);
      }
      layer.weight.row(j + 1) = layer.weight.row(j);
      layer.bias[j + 1] = layer.bias[j];
    }
    if (hazard == Hazard::underflow || hazard == Hazard::overflow) {
      const auto power = static_cast<double>(random.below(900) - 150);
      layer.weight *= std::exp2(hazard == Hazard::overflow ? power : -power);
      layer.bias *= static_cast<double>(random.below(2));
    }
    layers.push_back(std::move(layer));
    inputs = width;
  }
  return make_chain(layers, names[random.below(names.size())]);
}

/// The pre-activations of all units.
std::vector<Rational> exact_sums(const proof::GraphProblem& problem, const Vector& x) {
  std::vector<std::vector<Rational>> values{{x.begin(), x.end()}};
  std::vector<Rational> sums;
  for (const GraphNode& node : std::span(problem.nodes).subspan(1)) {
    std::vector<Rational> own(node.bias.begin(), node.bias.end());
    for (Index j = 0; j < node.size(); ++j) {
      for (const GraphTerm& term : node.terms) {
        term.step.for_each_in_row(
            j, [&](Index k, double weight) { own[j] += weight * values[term.source][k]; });
      }
      if (node.has_units()) {
        sums.push_back(own[j]);
        own[j] = proof::exact_value(node.activation(j), own[j]);
      }
    }
    values.push_back(std::move(own));
  }
  return sums;
}

bool is_within(const Rational& value, double bound) { return !(bound < round_up(value)); }

/// A graph, a neighbourhood of one row, and points that lie in it exactly.
struct Trial {
  Trial(Random& random, int number)
      : graph(number % 5 == 4 ? random_graph(random, static_cast<GraphFamily>(number / 5 % 8))
                              : hazardous_chain(random, static_cast<Hazard>(number % 5))),
        around(question(random, graph.inputs()), graph.inputs()),
        shared(graph, around),
        radius(std::exp2(
            static_cast<double>(random.below(2) == 0 ? random.below(5) - 4 : -random.below(48)))),
        row(grid_matrix(random, graph.inputs(), 1).cwiseMax(-1).cwiseMin(1)) {
    for (int sample = 0; sample < 6; ++sample) {
      Vector change = Vector::Zero(row.size());
      for (Index k = 0; k < (around.norm == Norm::linf ? row.size() : 1); ++k) {
        change[random.below(row.size())] = static_cast<double>(random.below(3) - 1) * radius;
      }
      points.emplace_back((row + change.cwiseProduct(around.scale)).cwiseMax(-1).cwiseMin(1));
    }
  }

  static Question question(Random& random, Index inputs) {
    Question asked;
    asked.domain = Domain::box(-1, 1).in_dimension(inputs);
    asked.norm = std::array{Norm::linf, Norm::l2, Norm::l1}[random.below(3)];
    asked.input_scale = Vector::NullaryExpr(inputs, [&] { return std::exp2(random.below(3)); });
    return asked;
  }

  [[nodiscard]] proof::InputSet region() {
    box.assign(row.size() + 1, Interval(1));
    around.find_box(row.data(), radius, box.data());
    return {box, shared.ball ? &*shared.ball : nullptr, row.data(), radius};
  }

  Graph graph;
  proof::Neighbourhood around;
  proof::LeadProblem shared;
  double radius;
  Vector row;
  std::vector<Vector> points;
  std::vector<Interval> box;
};

TEST(LinearSums, RangesHoldTheExactValues) {
  Random random(1);
  int narrow = 0;
  for (int number = 0; number < 1500; ++number) {
    Trial trial(random, number);
    const proof::GraphProblem& problem = trial.shared.problem;
    const auto effort = static_cast<RangeEffort>(random.below(3));
    proof::Ranges ranges;
    proof::RangeFinder(problem, 1, effort).tighten(ranges, trial.region(), {});
    ASSERT_FALSE(ranges.empty) << number;
    for (const Vector& x : trial.points) {
      const std::vector<Rational> sums = exact_sums(problem, x);
      for (Index unit = 0; unit < problem.units(); ++unit) {
        const auto [low, high] = ranges.units[unit].range;
        ASSERT_TRUE(is_within(sums[unit], high) && is_within(-sums[unit], -low)) << number;
      }
    }
    narrow += ranges.units.back().range.high - ranges.units.back().range.low < 1e-6 ? 1 : 0;
  }
  EXPECT_GT(narrow, 300);
}

TEST(LinearSums, ACombinationStaysUnderItsAffineBoundAndItsMaximum) {
  Random random(2);
  int needed_the_error = 0;
  int lost = 0;
  for (int number = 0; number < 1500; ++number) {
    Trial trial(random, number);
    const proof::GraphProblem& problem = trial.shared.problem;
    proof::Ranges ranges;
    proof::RangeFinder finder(problem, 1);
    finder.tighten(ranges, trial.region(), {});
    // Seeds meet units that are off, meet each other, and are fewer or more than the columns.
    const Index columns = 1 + random.below(20);
    std::vector<proof::Seed> seeds(1 + random.below(3 * columns));
    for (proof::Seed& seed : seeds) {
      seed = {random.below(problem.units()), random.below(columns), random.normal()};
    }
    std::ranges::sort(seeds, {}, &proof::Seed::unit);
    proof::BackSubstitution& found = finder.substitution();
    const std::vector<double> maxima =
        found.tuned_maxima(ranges, seeds, columns, trial.region(), {3 * (number % 2), true});
    for (const Vector& x : trial.points) {
      const std::vector<Rational> sums = exact_sums(problem, x);
      std::vector<Rational> combinations(columns);
      for (const auto [unit, column, weight] : seeds) {
        combinations[column] += weight * sums[unit];
      }
      for (Index c = 0; c < columns; ++c) {
        ASSERT_TRUE(is_within(combinations[c], maxima[c])) << number;
        const View<double> all = found.slopes();
        const Vector slopes = Eigen::Map<const Matrix>(all.data, all.rows, all.cols).col(c);
        if (!std::isfinite(slopes.sum() + found.bias(c) + found.offset(c) + found.error(c))) {
          ++lost;
          continue;
        }
        const Rational excess = combinations[c] - exact_dot(slopes.data(), x.data(), x.size()) -
                                found.bias(c) - found.offset(c);
        ASSERT_LE(excess, found.error(c)) << number;
        needed_the_error += excess > 0 ? 1 : 0;
      }
    }
  }
  EXPECT_GT(needed_the_error, 1000);
  EXPECT_GT(lost, 100);
}

TEST(LinearSums, ASeedThatIsNotANumberProvesNothing) {
  Random random(3);
  for (int number = 0; number < 60; ++number) {
    Trial trial(random, number);
    proof::Ranges ranges;
    proof::RangeFinder finder(trial.shared.problem, 1);
    finder.tighten(ranges, trial.region(), {});
    const double weight = std::array<double, 3>{NAN, HUGE_VAL, -HUGE_VAL}[number % 3];
    const proof::Seed seed{random.below(trial.shared.problem.units()), 0, weight};
    EXPECT_FALSE(finder.substitution().tuned_maxima(ranges, {&seed, 1}, 1, trial.region(),
                                                    {2, true})[0] < HUGE_VAL);
  }
}

// One finder meets many rows, and keeps the steps that it has cut down for as long as they fit.
TEST(LeadBounds, DoNotDependOnEarlierRows) {
  Random random(4);
  const Graph graph = make_chain(random_layers(random, {5, 30, 30, 30, 4}));
  const proof::Neighbourhood around(Trial::question(random, 5), 5);
  const proof::LeadProblem shared(graph, around);
  proof::LeadBounds used(shared);
  const std::vector<proof::OutputGap> leads{{1, 0}, {2, 0}, {3, -1}, {-1, 3}};
  for (int number = 0; number < 200; ++number) {
    const Vector row = grid_matrix(random, 5, 1).cwiseMax(-1).cwiseMin(1);
    const double radius = std::exp2(-8 * random.uniform());
    const auto effort = static_cast<proof::LeadEffort>(number % 2);
    EXPECT_EQ(used.bound(row.data(), radius, leads, effort),
              proof::LeadBounds(shared).bound(row.data(), radius, leads, effort));
  }
}

TEST(LineFan, EveryMixClearsTheActivation) {
  Random random(5);
  const auto names = std::array{"relu", "abs", "leaky_relu:3", "hardtanh", "relu6", "tanh", "silu"};
  for (int number = 0; number < 700; ++number) {
    const Activation activation = Activation::named(names[number % names.size()]);
    const double low = -std::exp2(8 * random.uniform() - 5);
    const Interval range{low, low + std::exp2(6 * random.uniform() - 2)};
    const proof::LineFan fan = proof::line_fan(activation, proof::unit_bounds(activation, range));
    for (int sample = 0; sample < 40 && fan.last > 0; ++sample) {
      const double drawn = sample % 4 == 0 ? fan.origin : 8 * random.normal() * range.high;
      const double u = std::clamp(drawn, range.low, range.high);
      const Rational value = activation.is_piecewise_linear()
                                 ? proof::exact_value(activation, u)
                                 : proof::smooth_value(activation, u, 80);
      const proof::Line* pair = &fan.lines[sample % 8 / 4][random.below(fan.last)];
      const double share = random.uniform();
      const Rational line = Rational(pair[0].slope + share * (pair[1].slope - pair[0].slope)) * u +
                            (pair[0].offset + share * (pair[1].offset - pair[0].offset));
      ASSERT_TRUE(sample % 8 < 4 ? line <= value : line >= value) << number;
    }
  }
}

}  // namespace
}  // namespace kinkbound::support
