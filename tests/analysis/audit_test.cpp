#include "kinkbound/audit.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "analysis/audit/hypotheses.hpp"
#include "analysis/audit/layers.hpp"
#include "base/random.hpp"
#include "kinkbound/error.hpp"
#include "model/graph.hpp"
#include "proof/rows/outputs.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::auditing {
namespace {

using enum Hypothesis::State;

Matrix normal_rows(Random& random, Index rows, Index cols, double scale = 1) {
  Matrix matrix(rows, cols);
  for (Index k = 0; k < matrix.size(); ++k) {
    matrix.data()[k] = scale * random.normal();
  }
  return matrix;
}

Matrix on_sphere(Matrix rows) {
  rows.rowwise().normalize();
  return rows;
}

Matrix coin_flips(Random& random, Index rows) { return normal_rows(random, rows, 1).cwiseSign(); }

Network normal_network(Random& random, Index inputs, Index width, Index outputs,
                       const char* activation) {
  return {normal_rows(random, width, inputs),   normal_rows(random, width, 1),
          normal_rows(random, outputs, width),  normal_rows(random, outputs, 1),
          normal_rows(random, outputs, inputs), {Activation::named(activation)}};
}

Network linear_network(const Matrix& weights) {
  return {Matrix(0, weights.cols()), Vector(), Matrix(weights.rows(), 0),
          Vector::Zero(weights.rows()), weights};
}

Matrix predicted_classes(const Network& network, const Matrix& inputs) {
  const Matrix outputs = evaluate(network, inputs);
  Matrix classes(inputs.rows(), 1);
  for (Index row = 0; row < inputs.rows(); ++row) {
    const double* first = outputs.row(row).data();
    classes(row, 0) = static_cast<double>(std::max_element(first, first + outputs.cols()) - first);
  }
  return classes;
}

double norm_of(const Matrix& row, Norm norm) {
  if (norm == Norm::l2) {
    return row.norm();
  }
  return norm == Norm::l1 ? row.cwiseAbs().sum() : row.cwiseAbs().maxCoeff();
}

Hypothesis::State state_of(const AuditResult& result, const std::string& name) {
  return std::ranges::find(result.hypotheses, name, &Hypothesis::name)->state;
}

TEST(Audit, EnclosesTheExactOutputsTightly) {
  Random random(1);
  for (const char* name : {"relu", "hardsigmoid", "pwl:-1e6,0.1:3,-0.7,0.3:0.2", "tanh", "sigmoid",
                           "gelu", "gelu_tanh", "silu", "softplus", "elu:2"}) {
    const Network network = normal_network(random, 3, 5, 2, name);
    Matrix inputs = normal_rows(random, 12, 3);
    inputs.topRows(4) *= 30;
    const RunControl run;
    RunMonitor monitor(run);
    const proof::Outputs outputs = proof::enclose_rows(Graph(network), inputs, monitor);
    EXPECT_LT(outputs.error.maxCoeff(), network.activation(0).is_piecewise_linear() ? 1e-6 : 1e-2);
    for (Index row = 0; row < inputs.rows(); ++row) {
      const auto exact = proof::enclose_outputs(network, proof::ExactPoint(inputs.row(row)));
      for (Index k = 0; k < 2; ++k) {
        const Rational miss = abs(exact[k].center - outputs.value(row, k)) + exact[k].radius;
        EXPECT_TRUE(miss <= outputs.error(row, k)) << name;
      }
    }
  }
}

/// In rationals, for graphs of ReLU units.
std::vector<Rational> rational_outputs(const Graph& graph, const Matrix& row) {
  std::vector<std::vector<Rational>> values{{row.data(), row.data() + row.size()}};
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    std::vector<Rational> sums(node.bias.data(), node.bias.data() + node.size());
    for (Index i = 0; i < node.size(); ++i) {
      for (const GraphTerm& term : node.terms) {
        term.step.for_each_in_row(
            i, [&](Index k, double weight) { sums[i] += weight * values[term.source][k]; });
      }
      if (node.has_units() && sums[i] < 0) {
        sums[i] = 0;
      }
    }
    values.push_back(std::move(sums));
  }
  return values.back();
}

/// A convolution of 2 x 3 x 3 inputs, then dense layers of which every third has a residual.
Graph deep_graph(Random& random, int depth, Index outputs) {
  GraphBuilder builder(18);
  const Convolution::Axis axis{.input = 3, .output = 3, .kernel = 3, .padding = 1};
  auto x = builder.apply(
      GraphBuilder::input(),
      LinearOperator::convolution({2, 4, 1, {axis, axis}}, normal_rows(random, 4, 18, 0.3)));
  for (int layer = 0; layer < depth; ++layer) {
    const auto next = builder.dense(builder.activate(x, {Activation()}),
                                    normal_rows(random, 36, 36, 0.2), normal_rows(random, 36, 1));
    x = layer % 3 == 0 ? builder.add(x, next) : next;
  }
  return builder.finish(builder.dense(x, normal_rows(random, outputs, 36)));
}

TEST(Audit, EnclosesTheOutputsOfDeepGraphsTightly) {
  Random random(8);
  for (const int depth : {0, 1, 2, 5, 20}) {
    const Graph graph = deep_graph(random, depth, 2);
    const Matrix inputs = normal_rows(random, 2, 18);
    const RunControl run;
    RunMonitor monitor(run);
    const proof::Outputs outputs = proof::enclose_rows(graph, inputs, monitor);
    // Entry by entry, the bound would pass 1 at the greatest depth.
    EXPECT_LT(outputs.error.maxCoeff(), 1e-2) << depth;
    for (Index row = 0; row < inputs.rows(); ++row) {
      const std::vector<Rational> exact = rational_outputs(graph, inputs.row(row));
      for (Index k = 0; k < 2; ++k) {
        EXPECT_TRUE(abs(exact[k] - outputs.value(row, k)) <= outputs.error(row, k)) << depth;
      }
    }
    EXPECT_LE((outputs.value.row(0) - outputs.value.row(1)).norm(),
              proof::crude_constant(graph) * (inputs.row(0) - inputs.row(1)).norm());
  }
}

TEST(Audit, AnErrorThatLaterLayersMagnifyIsPaidFor) {
  // (x + 0.1) - x - 0.1 is 0, but not in float64, and four layers multiply the rest by 1e16.
  GraphBuilder builder(1);
  auto x = builder.dense(GraphBuilder::input(), Matrix{{1}, {1}}, Vector{{0.1, 0}});
  x = builder.dense(builder.activate(x, {Activation()}), Matrix{{1, -1}}, Vector{{-0.1}});
  for (int layer = 0; layer < 4; ++layer) {
    x = builder.dense(builder.activate(x, {Activation()}), Matrix{{1e4}});
  }
  const RunControl run;
  RunMonitor monitor(run);
  const proof::Outputs outputs = proof::enclose_rows(builder.finish(x), Matrix{{1}}, monitor);
  EXPECT_GT(outputs.value(0, 0), 0.1);
  EXPECT_GE(outputs.error(0, 0), outputs.value(0, 0));
}

TEST(Audit, ListsClassesThatDifferOnlyByCase) {
  const Dataset data{Matrix{{1}, {2}, {3}}, Matrix{{0}, {1}, {2}}, {"Cat", "cat", "dog"}};
  const AuditResult result = audit(linear_network(Matrix{{1}, {2}, {3}}), data);
  EXPECT_THAT(result.assumptions, testing::Contains(testing::EndsWith("classes: 'Cat', 'cat'")));
  EXPECT_THAT(
      [&] {
        audit(linear_network(Matrix{{1}, {2}}), data);
      },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("('Cat', 'cat', 'dog')")));
}

TEST(Audit, RadiiOfALinearClassifierAreTheDistancesToItsBoundaries) {
  Random random(2);
  const Matrix weights = normal_rows(random, 4, 3);
  const Network network = linear_network(weights);
  const Matrix inputs = normal_rows(random, 40, 3);
  const Dataset data{inputs, predicted_classes(network, inputs)};
  for (const auto& [norm, dual] :
       {std::pair(Norm::l2, Norm::l2), {Norm::linf, Norm::l1}, {Norm::l1, Norm::linf}}) {
    const auto found = audit(network, data, {.classes = {"0", "1", "2", "3"}, .norm = norm});
    for (Index row = 0; row < inputs.rows(); ++row) {
      const auto own = static_cast<Index>(data.labels(row, 0));
      double distance = INFINITY;
      for (Index step = 1; step < 4; ++step) {
        const Matrix normal = weights.row(own) - weights.row((own + step) % 4);
        distance = std::min(distance, normal.row(0).dot(inputs.row(row)) / norm_of(normal, dual));
      }
      EXPECT_LE(found.classifier.value().radii[row], distance);
      EXPECT_GE(found.classifier.value().radii[row], distance * (1 - 1e-6));
    }
  }
}

TEST(Audit, TiesMistakesAndRowsOutsideTheDomainHaveNoRadius) {
  const Dataset data{Matrix{{2}, {0}, {-1}, {5}, {-3}}, Matrix{{1}, {1}, {1}, {1}, {0}}};
  const AuditResult result =
      audit(linear_network(Matrix{{7}}), data, {.domain = Domain::box(-3, 3)});
  const ClassifierAudit& classifier = result.classifier.value();
  EXPECT_EQ(classifier.correct, 3);
  const std::vector<double> expected = {2, 0, 0, 0, 3};
  for (std::size_t row = 0; row < expected.size(); ++row) {
    EXPECT_NEAR(classifier.radii[row], expected[row], 1e-6 * expected[row]);
  }
  EXPECT_FALSE(result.data_floor.comparable);
}

TEST(Audit, AMarginThatOnlyRoundingMakesPositiveHasNoRadius) {
  // The logit is (x + 0.1) - x - 0.1 = 0, but float64 makes it positive at x = 1.
  Network network{Matrix{{1}, {1}}, Vector{{0.1, 0}}, Matrix{{1, -1}}, Vector{{-0.1}}, {}};
  const AuditResult result = audit(network, {Matrix{{1}}, Matrix{{1}}}, {.classes = {"0", "1"}});
  ASSERT_GT(evaluate(network, Matrix{{1}})(0, 0), 0);
  EXPECT_EQ(result.classifier.value().radii[0], 0);
}

TEST(Audit, NoChangeWithinARadiusFlipsTheClassEvenWithNoTime) {
  Random random(3);
  for (int trial = 0; trial < 12; ++trial) {
    const Norm norm = std::array{Norm::l2, Norm::linf, Norm::l1}[trial % 3];
    const Network network = normal_network(random, 2, 5, 3, trial % 2 == 0 ? "relu" : "tanh");
    const Matrix inputs = normal_rows(random, 15, 2);
    const Dataset data{inputs, predicted_classes(network, inputs)};
    const AuditResult result =
        audit(network, data,
              {.classes = {"0", "1", "2"}, .norm = norm, .time_limit = trial < 6 ? 0.05 : 0});
    EXPECT_LE(result.data_floor.result.floor, result.constant.bracket.upper());
    for (Index row = 0; row < inputs.rows(); ++row) {
      const double radius = result.classifier.value().radii[row];
      EXPECT_GT(radius, 0);
      Matrix moved = normal_rows(random, 60, 2);
      for (Index k = 0; k < moved.rows(); ++k) {
        moved.row(k) = inputs.row(row) + moved.row(k) * radius / norm_of(moved.row(k), norm);
      }
      EXPECT_TRUE(predicted_classes(network, moved).isConstant(data.labels(row, 0), 0));
    }
  }
}

TEST(Audit, ChecksTheInputsLaw) {
  Random random(4);
  for (const Index d : {3, 10, 60}) {
    const Matrix gaussian = normal_rows(random, 300, d, 1 / std::sqrt(d));
    EXPECT_EQ(check_inputs(gaussian).law, InputLaw::gaussian);
    EXPECT_EQ(check_inputs(on_sphere(gaussian)).law, InputLaw::sphere);
    EXPECT_EQ(check_inputs(gaussian).hypothesis.state, consistent);
    EXPECT_EQ(check_inputs(gaussian.topRows(5)).hypothesis.state, not_checkable);
    Matrix flat = gaussian;
    flat.leftCols(d / 3) *= 0.1;
    for (const Matrix& other : {Matrix(1.5 * gaussian), on_sphere(gaussian.cwiseAbs()),
                                on_sphere(flat), on_sphere(gaussian.cwiseSign())}) {
      EXPECT_EQ(check_inputs(other).hypothesis.state, violated) << d;
    }
  }
  EXPECT_EQ(check_inputs(on_sphere(normal_rows(random, 50, 2))).hypothesis.state, violated);
}

TEST(Audit, ChecksTheOtherHypotheses) {
  Random random(5);
  Matrix inputs = on_sphere(normal_rows(random, 400, 4));
  const Matrix signs = coin_flips(random, 400);
  EXPECT_EQ(check_labels(signs).state, consistent);
  EXPECT_EQ(check_labels(1.01 * signs).state, violated);
  EXPECT_EQ(check_noise(inputs, true, signs, {}).state, not_checkable);
  EXPECT_EQ(check_noise(inputs, true, signs.cwiseAbs(), {}).state, violated);
  EXPECT_EQ(check_noise(inputs, true, inputs.col(0).cwiseSign(), {}).state, violated);
  EXPECT_EQ(check_noise(inputs, true, signs / 2, 0.25).state, not_checkable);
  EXPECT_EQ(check_noise(inputs, true, signs / 2, 0.9).state, violated);
  EXPECT_EQ(check_error(0.1, 0.5, 0.2).state, consistent);
  EXPECT_EQ(check_error(0.2, 0.5, 0.2).state, violated);
  EXPECT_EQ(check_error(0.1, 0.5, {}).state, not_checkable);
  EXPECT_EQ(check_activation(normal_network(random, 1, 1, 1, "relu6")).state, consistent);
  EXPECT_EQ(check_activation(normal_network(random, 1, 1, 1, "gelu")).state, violated);
  EXPECT_EQ(check_independence(inputs).state, not_checkable);
  inputs.row(7) = inputs.row(300);
  EXPECT_EQ(check_independence(inputs).state, violated);
}

TEST(Audit, FloorsStayUnderALinearFitOfNoise) {
  Random random(6);
  const Matrix gaussian = normal_rows(random, 60, 200, 1 / std::sqrt(200));
  const Matrix signs = coin_flips(random, 60);
  for (const Matrix& inputs : {gaussian, on_sphere(gaussian)}) {
    const Network fit = linear_network(signs.transpose() * inputs);
    const AuditResult result = audit(fit, {inputs, signs});
    EXPECT_NE(result.domain.kind(), Domain::Kind::all);
    const LawAudit& law = result.law.value();
    EXPECT_TRUE(law.comparable && law.options.measured && result.data_floor.comparable);
    EXPECT_GE(law.options.setting.mse, result.mse);
    for (const double floor : {law.result.floor.value(), result.data_floor.result.floor}) {
      EXPECT_GT(floor, 0);
      EXPECT_LT(floor, fit.skip.norm());
    }
    const AuditResult small = audit(fit, {inputs, signs}, {.domain = Domain::ball(0.5)});
    EXPECT_FALSE(small.law.value().comparable || small.data_floor.comparable);
  }
}

TEST(Audit, AResidualOrAConvolutionGetsNoFloorFromTheLaw) {
  Random random(9);
  const Graph graph = deep_graph(random, 2, 1);
  const Dataset data{on_sphere(normal_rows(random, 30, 18)), coin_flips(random, 30)};
  const AuditResult result = audit(graph, data, {.time_limit = 0.2});
  EXPECT_EQ(state_of(result, "layers"), violated);
  EXPECT_FALSE(result.law || result.rate);
  EXPECT_LE(result.data_floor.result.floor, result.constant.bracket.upper());
  GraphBuilder builder(2);
  const auto hidden =
      builder.activate(builder.dense(GraphBuilder::input(), Matrix::Ones(2, 2)), {Activation()});
  const auto second = builder.activate(builder.dense(hidden, Matrix::Ones(2, 2)), {Activation()});
  EXPECT_EQ(dense_chain(builder.finish(second)).value().size(), 2);
  EXPECT_FALSE(dense_chain(builder.finish(builder.add(hidden, second))));
}

TEST(Audit, ANetworkUnderTheLawsFloorRefutesTheStatedNoise) {
  Random random(7);
  const Matrix inputs = on_sphere(normal_rows(random, 3000, 4));
  const AuditResult result =
      audit(linear_network(Matrix{{1, 0, 0, 0}}), {inputs, inputs.col(0)}, {.noise = 0.25});
  EXPECT_EQ(state_of(result, "noise"), violated);
  EXPECT_FALSE(result.law);
  EXPECT_LE(result.data_floor.result.floor, 1);
}

TEST(Audit, RigiditySharesHaveTheirClosedForms) {
  // |x_0| has one kink of strength 2 and constant 1.
  const auto absolute = [](Index inputs) {
    return Network{Matrix::Identity(1, inputs), Vector::Zero(1), Matrix{{1}}, Vector::Zero(1), {},
                   {Activation::named("abs")}};
  };
  const auto shares = [](const Network& network, const Domain& domain) {
    const Dataset data{Matrix::Identity(2, network.inputs()), Matrix{{0.5}, {0.25}}};
    return audit(network, data, {.domain = domain}).kinks.value().shares;
  };
  EXPECT_NEAR(shares(absolute(3), {}).at(0), 1, 2e-3);
  EXPECT_NEAR(shares(absolute(3), Domain::sphere()).at(0), 1, 2e-3);
  EXPECT_TRUE(shares(absolute(2), Domain::sphere()).empty());
  Network tilted = absolute(2);
  tilted.hidden_weight(0, 1) = 9;
  EXPECT_NEAR(shares(tilted, Domain::box(Vector{{-1, 0}}, Vector{{1, 0}})).at(0), 1, 2e-3);
  // relu(x_0 - 0.6) on the sphere is steepest at its kink, with slope 0.8.
  const Network cap{Matrix::Identity(1, 3), Vector{{-0.6}}, Matrix{{1}}, Vector::Zero(1), {}};
  EXPECT_NEAR(shares(cap, Domain::sphere()).at(0), 0.5, 2e-3);
}

TEST(Audit, AStopBeforeTheRowsAreEvaluatedThrows) {
  EXPECT_THROW(audit(linear_network(Matrix{{1}}), {Matrix{{1}}, Matrix{{1}}},
                     {.run = {1, [] { return true; }, {}}}),
               Interrupted);
}

}  // namespace
}  // namespace kinkbound::auditing
