// Ranges on patches and the simplified graph, against dense back-substitution and evaluation.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "base/parallel.hpp"
#include "kinkbound/io.hpp"
#include "lower/pooling.hpp"
#include "model/question.hpp"
#include "proof/graph/patches.hpp"
#include "proof/graph/simplify.hpp"
#include "support/brackets.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

using Value = GraphBuilder::Value;

/// Convolutions of all kinds, pooling and residuals on a small image, and two dense layers.
Graph random_image_graph(Random& random, const char* activation) {
  Index channels = 2;
  std::array<Index, 2> sides{5 + random.below(4), 5 + random.below(4)};
  GraphBuilder builder(channels * sides[0] * sides[1]);
  Value value = GraphBuilder::input();
  for (int layer = 0; layer < 3; ++layer) {
    const bool transposed = random.below(4) == 0;
    const Index made = 2 * (1 + random.below(2));
    Convolution shape{transposed ? made : channels, transposed ? channels : made,
                      1 + random.below(2)};
    for (const int k : {0, 1}) {
      const Index side = 3 + random.below(5);
      shape.axes[k] = {transposed ? side : sides[k], transposed ? sides[k] : side,
                       1 + random.below(3),          1 + random.below(2),
                       1 + random.below(2),          random.below(3)};
      sides[k] = side;
    }
    channels = made;
    const Matrix kernel = grid_matrix(random, shape.out_channels, shape.taps());
    const auto make =
        transposed ? LinearOperator::transposed_convolution : LinearOperator::convolution;
    const Index size = channels * sides[0] * sides[1];
    const Value sum = builder.apply(value, make(shape, kernel), grid_matrix(random, size, 1) / 4);
    value = builder.activate(sum, {Activation::named(activation)});
    if (const Index choice = random.below(3); choice == 0) {
      value = builder.add(value, sum);
    } else if (choice == 1) {
      const auto windows = [](Index side) { return io::sliding_windows({side, side - 2, 3}); };
      value =
          io::max_pool(builder, value, channels, std::array{windows(sides[0]), windows(sides[1])});
      sides = {sides[0] - 2, sides[1] - 2};
    }
  }
  value = builder.activate(builder.dense(value, grid_matrix(random, 12, builder.size(value))),
                           {Activation()});
  return builder.finish(
      builder.activate(builder.dense(value, grid_matrix(random, 3, 12)), {Activation()}));
}

/// The pre-activations of all nodes.
std::vector<Vector> pre_activations(const proof::GraphProblem& problem, const Vector& point) {
  std::vector<Vector> sums{point};
  std::vector<Vector> values{point};
  for (const GraphNode& node : std::span(problem.nodes).subspan(1)) {
    Vector sum = node.bias;
    for (Index j = 0; j < node.size(); ++j) {
      for (const GraphTerm& term : node.terms) {
        term.step.for_each_in_row(
            j, [&](Index k, double weight) { sum[j] += weight * values[term.source][k]; });
      }
    }
    sums.push_back(sum);
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      sum[j] = node.activation(j)(sum[j]);
    }
    values.push_back(sum);
  }
  return sums;
}

proof::GraphProblem problem_on(const Graph& graph, const Domain& domain) {
  return {graph, checked_question(graph.inputs(), graph.outputs(), make_question(domain))};
}

constexpr std::array kImageActivations{"relu", "tanh", "hardtanh", "abs"};

TEST(Patches, GiveTheRangesOfDenseBackSubstitution) {
  const ThreadBudget budget(2);
  for (int seed = 0; seed < case_count(24); ++seed) {
    Random random(seed, 223);
    const Graph graph = random_image_graph(random, kImageActivations[seed % 4]);
    const proof::GraphProblem problem =
        problem_on(graph, seed % 3 == 0 ? Domain::ball(0.3) : Domain::box(-0.1, 0.13));
    // Only dense back-substitution tunes its tangents, so the two are compared on chords.
    proof::GraphProblem untuned = problem;
    untuned.range_method = proof::RangeMethod::chords;
    const proof::Ranges dense = proof::root_ranges(untuned, 1, {.simplified = true});
    const proof::Ranges patched =
        proof::root_ranges(untuned, 1, {true, std::vector<std::int16_t>(problem.size(), 100)});
    const auto at_depth = [&](std::int16_t depth) {
      return proof::root_ranges(problem, 1, {true, std::vector(problem.size(), depth)});
    };
    const proof::Ranges full = at_depth(100);
    // Where a range ends at a kink, rounding decides whether its unit is looked at again.
    Index different = 0;
    for (Index unit = 0; unit < problem.units(); ++unit) {
      const proof::Interval& one = dense.units[unit].range;
      const proof::Interval& other = patched.units[unit].range;
      const double distance = std::abs(one.low - other.low) + std::abs(one.high - other.high);
      different += distance > 1e-6 * (1 + magnitude(one)) ? 1 : 0;
    }
    EXPECT_LE(different, problem.units() / 20) << seed;
    for (const proof::Ranges& ranges : {at_depth(0), at_depth(1), full}) {
      Vector point(graph.inputs());
      for (double& entry : point) {
        entry = random.below(2) == 0 ? -0.1 : 0.13;
      }
      const std::vector<Vector> sums =
          pre_activations(problem, seed % 3 == 0 ? Vector(0.299 * point.normalized()) : point);
      for (Index unit = 0; unit < problem.units(); ++unit) {
        const Index node = problem.node_of(unit);
        const double sum = sums[node][unit - problem.first_unit[node]];
        ASSERT_TRUE(ranges.units[unit].range.low <= sum + 1e-12 &&
                    sum - 1e-12 <= ranges.units[unit].range.high)
            << seed << " " << unit;
      }
    }
  }
}

TEST(Simplification, KeepsTheFunction) {
  int changed = 0;
  for (int seed = 0; seed < case_count(60); ++seed) {
    Random random(seed, 224);
    const Graph graph =
        random_image_graph(random, seed % 5 == 4 ? "gelu" : kImageActivations[seed % 5]);
    proof::GraphProblem problem = problem_on(graph, {});
    const Vector point = grid_matrix(random, graph.inputs(), 1);
    const Vector before = pre_activations(problem, point).back();
    const Index units = problem.units();
    if (proof::simplify(problem)) {
      changed += problem.units() < units ? 1 : 0;
      EXPECT_LT((pre_activations(problem, point).back() - before).norm(), 1e-12) << seed;
    }
  }
  EXPECT_GT(changed, case_count(10));
}

// It has a simplified graph, depths of patches and a randomised claim.
TEST(Preparations, AStoredOneStillVerifies) {
  std::ostringstream bytes;
  bytes << std::ifstream(TEST_DATA "/certificates/v3_randomised.cert", std::ios::binary).rdbuf();
  const Graph graph = read_graph(TEST_DATA "/certificates/deep_pooled.onnx").graph;
  const Bracket bracket = verify(graph, bytes.str()).bracket;
  EXPECT_TRUE(bracket.randomised());
  EXPECT_EQ(bracket.upper(), 1.1881370847232613);
}

// Sorting pairs only moves entries, so the constant is 1.
TEST(Simplification, SortedPairsCostNoFactor) {
  constexpr Index kPairs = 6;
  std::vector<Index> evens;
  std::vector<Index> odds;
  std::vector<std::vector<Index>> pairs;
  for (Index k = 0; k < 2 * kPairs; k += 2) {
    evens.push_back(k);
    odds.push_back((k + 3) % (2 * kPairs));
    pairs.push_back({evens.back(), odds.back()});
  }
  for (const int spelling : {0, 1, 2, 3}) {
    GraphBuilder builder(2 * kPairs);
    const auto negated = [&](Value x) {
      return builder.apply(x, LinearOperator::diagonal(Vector::Constant(builder.size(x), -1)));
    };
    Value value = GraphBuilder::input();
    for (int layer = 0; layer < 4; ++layer) {
      const Value a = builder.apply(value, LinearOperator::gather(evens, 2 * kPairs));
      const Value b = builder.apply(value, LinearOperator::gather(odds, 2 * kPairs));
      if (spelling == 3) {
        const auto with_distance = [&](Value left, Value right, double sign) {
          const Value distance =
              builder.activate(builder.add(left, negated(right)), {Activation::named("abs")});
          const Value sum = builder.add(builder.add(a, b), sign > 0 ? distance : negated(distance));
          return builder.apply(sum, LinearOperator::diagonal(Vector::Constant(kPairs, 0.5)));
        };
        value = builder.concatenate({with_distance(a, b, 1), with_distance(b, a, -1)});
        continue;
      }
      const Value most =
          spelling == 2 ? io::group_maxima(builder, value, pairs) : builder.maximum(a, b);
      const Value least = spelling == 2   ? io::group_maxima(builder, negated(value), pairs)
                          : spelling == 1 ? builder.maximum(negated(a), negated(b))
                                          : builder.maximum(negated(b), negated(a));
      value = builder.concatenate({most, negated(least)});
    }
    const Graph graph = builder.finish(value);
    CertifyOptions options = options_for({});
    options.quick = options.certificate = true;
    const CertifyResult result = certify(graph, options);
    EXPECT_TRUE(contains(result, 1, 1e-12)) << spelling;
    EXPECT_LT(result.bracket.upper(), 1.002) << spelling;
    EXPECT_EQ(verify(graph, result.certificate).bracket.upper(), result.bracket.upper());
  }
}

}  // namespace
}  // namespace kinkbound::support
