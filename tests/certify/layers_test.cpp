// What a result tells beside its bracket: the brackets by layer and over time.
#include "kinkbound/layers.hpp"

#include <gtest/gtest.h>

#include "certify/bracket_history.hpp"
#include "support/brackets.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

DenseLayer times(double factor) { return {factor * Matrix::Identity(2, 2), Vector::Zero(2)}; }

void expect_constants(const std::vector<LayerBracket>& layers, const std::vector<double>& wanted) {
  ASSERT_EQ(layers.size(), wanted.size());
  for (size_t k = 0; k < layers.size(); ++k) {
    EXPECT_LE(layers[k].lower, wanted[k]);
    EXPECT_GE(layers[k].upper, wanted[k]);
    EXPECT_LE(layers[k].upper, layers[k].lower * 1.002);
  }
}

TEST(Layers, EachHasTheProductOfTheFactorsBeforeIt) {
  CertifyOptions options = options_for({}, 1e-3);
  options.question.output = 1;
  options.at_most = 1;
  const auto layers =
      certify_layers(make_chain({times(2), times(3), times(0.25), times(7)}), options);
  expect_constants(layers, {2, 6, 1.5});
  EXPECT_EQ(layers.back().depth, 3);
  EXPECT_EQ(layers.back().width, 2);
}

TEST(Layers, AResidualBlockIsOneLayer) {
  GraphBuilder builder(2);
  const auto layer = [&](GraphBuilder::Value x, double factor) {
    return builder.activate(builder.dense(x, times(factor).weight), {Activation()});
  };
  const auto first = layer(GraphBuilder::input(), 2);
  const auto block = layer(builder.add(first, layer(layer(first, 3), 1)), 1);
  const Graph graph = builder.finish(builder.dense(block, times(5).weight));
  const auto layers = certify_layers(graph, options_for({}, 1e-3));
  ASSERT_GE(layers.size(), 2);
  expect_constants({layers[0], layers[1]}, {2, 8});
}

TEST(BracketHistory, RunsFromTheFirstBracketToTheLast) {
  Random random(2310);
  const CertifyResult result =
      certify(make_chain(random_layers(random, {10, 8, 8, 2})), options_for({}, 1e-3));
  ASSERT_GE(result.history.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(result.history, {}, &BracketAtTime::seconds));
  EXPECT_TRUE(std::ranges::is_sorted(result.history, {}, &BracketAtTime::lower));
  EXPECT_TRUE(std::ranges::is_sorted(result.history, std::greater(), &BracketAtTime::upper));
  EXPECT_EQ(result.history.back().lower, result.bracket.lower());
  EXPECT_EQ(result.history.back().upper, result.bracket.upper());
  EXPECT_FALSE(result.upper_end_stopped);
}

TEST(BracketHistory, TellsAFallingUpperEndFromAStillOne) {
  const auto stopped = [](double first_time, double (*upper)(double)) {
    BracketHistory history;
    for (int step = 0; step <= 1000; ++step) {
      const double time = first_time + (10 - first_time) * step / 1000;
      history.note(time, 1, upper(time));
    }
    EXPECT_LT(history.moments().size(), 200);
    return history.upper_end_stopped(10);
  };
  EXPECT_TRUE(stopped(0.1, [](double time) { return time < 1 ? 50 : 5 - time / 1000; }));
  EXPECT_FALSE(stopped(0.1, [](double time) { return 1 + 4 / time; }));
  // The first bracket took most of the time, so branching has had no chance.
  EXPECT_FALSE(stopped(8, [](double /*time*/) { return 5.0; }));
}

}  // namespace
}  // namespace kinkbound::support
