#include "proof/rows/radii.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "analysis/audit/attack.hpp"
#include "kinkbound/audit.hpp"
#include "model/question.hpp"
#include "support/graphs.hpp"

namespace kinkbound {
namespace {

using proof::LeadEffort;
using support::DenseLayer;
using support::GraphFamily;
using support::make_chain;
using support::random_graph;
using support::random_layers;

/// One row, with the class that the network gives it.
class OneRow {
 public:
  OneRow(Graph graph, Matrix row, const Question& question)
      : graph_(std::move(graph)),
        row_(std::move(row)),
        around_(checked_question(graph_.inputs(), graph_.outputs(), question), graph_.inputs()),
        classes_{class_at(row_)} {
    const RunControl run;
    RunMonitor monitor(run);
    outputs_ = proof::enclose_rows(graph_, row_, monitor);
  }

  [[nodiscard]] Index class_at(const Matrix& point) const {
    const Matrix outputs = evaluate(graph_, point);
    Index best = 0;
    outputs.row(0).maxCoeff(&best);
    return outputs.cols() == 1 ? static_cast<Index>(outputs(0, 0) > 0) : best;
  }

  /// By linear bounds alone, up to 64.
  [[nodiscard]] double radius(LeadEffort effort = LeadEffort::plain) const {
    const proof::LeadProblem shared(graph_, around_);
    proof::LeadBounds bounds(shared);
    proof::ProvedRadii radii(row_, outputs_, classes_, around_.domain);
    for (int halving = 0; halving < 20; ++halving) {
      const proof::RowRadius wanted{0, radii.radius(0) + std::ldexp(32, -halving)};
      radii.add_linear_bounds(bounds, wanted, effort);
    }
    return radii.radius(0);
  }

  [[nodiscard]] double attack_distance() const {
    const Index shift = graph_.outputs() == 1 ? 1 : 0;
    std::vector<auditing::RowLead> leads;
    for (Index other = 0; other < graph_.outputs() + shift; ++other) {
      leads.push_back({0, {other - shift, classes_[0] - shift}});
    }
    leads.erase(leads.begin() + classes_[0]);
    return auditing::attack_distances(graph_, around_, row_, leads, auditing::AttackEffort::full,
                                      [] { return false; })
        .minCoeff();
  }

  /// Tries corners, axes and other directions, on the boundary and inside.
  [[nodiscard]] bool keeps_class_within(double radius, Random& random) const {
    for (int trial = 0; trial < 40; ++trial) {
      Vector change(row_.cols());
      for (Index k = 0; k < change.size(); ++k) {
        change[k] = trial % 2 == 0 ? random.normal() : static_cast<double>(random.below(3) - 1);
      }
      double length = around_.norm == Norm::l2 ? change.norm() : change.cwiseAbs().sum();
      length = around_.norm == Norm::linf ? change.cwiseAbs().maxCoeff() : length;
      change *= (trial % 4 == 0 ? random.uniform() : 1) * radius / std::max(length, 1e-9);
      Vector point = row_.transpose() + change.cwiseProduct(around_.scale);
      if (around_.domain.kind() == Domain::Kind::box) {
        point = point.cwiseMax(around_.domain.lower()).cwiseMin(around_.domain.upper());
      }
      if (class_at(point.transpose()) != classes_[0]) {
        return false;
      }
    }
    return true;
  }

 private:
  Graph graph_;
  Matrix row_;
  proof::Neighbourhood around_;
  std::vector<Index> classes_;
  proof::Outputs outputs_;
};

Question measured_in(Norm norm, Domain domain = {}) {
  Question question;
  question.norm = norm;
  question.domain = std::move(domain);
  return question;
}

constexpr std::array kRadiusNorms{Norm::l2, Norm::linf, Norm::l1};

TEST(LinearBounds, NoPointWithinARadiusChangesTheClass) {
  Random random(1);
  int tight = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const char* name =
        std::array{"tanh", "gelu", "sigmoid", "hardtanh", "abs", "elu"}[trial / 2 % 6];
    const Graph graph = trial % 2 == 0
                            ? random_graph(random, static_cast<GraphFamily>(trial / 2 % 8))
                            : make_chain(random_layers(random, {2, 4, 4, 3}), name);
    Question question = measured_in(kRadiusNorms[random.below(3)],
                                    random.below(2) == 0 ? Domain() : Domain::box(-1, 1));
    Matrix row(1, graph.inputs());
    question.input_scale.resize(graph.inputs());
    for (Index k = 0; k < row.size(); ++k) {
      row(0, k) = std::clamp(random.normal(), -1.0, 1.0);
      question.input_scale[k] = 0.5 + 2 * random.uniform();
    }
    if (trial % 5 == 0) {
      question.inputs = {0};
    }
    const OneRow subject(graph, row, question);
    const double radius = subject.radius(static_cast<LeadEffort>(random.below(2)));
    EXPECT_TRUE(radius == 0 || subject.keeps_class_within(radius, random)) << trial;
    const double attack = subject.attack_distance();
    EXPECT_TRUE(radius == 0 || attack > radius) << trial;
    tight += radius > 0.9 * attack ? 1 : 0;
  }
  EXPECT_GT(tight, 50);
}

TEST(LinearBounds, AreExactForALinearClassifierInItsUnits) {
  // The logit 3 x + 4 y + 10 at the origin, with y measured in twos.
  const Graph graph = make_chain({{Matrix{{3, 4}}, Vector{{10}}}});
  for (const auto& [norm, distance] :
       {std::pair(Norm::l2, 10 / std::sqrt(73.0)), {Norm::linf, 10.0 / 11}, {Norm::l1, 1.25}}) {
    Question question = measured_in(norm);
    question.input_scale = Vector{{1, 2}};
    const OneRow subject(graph, Matrix::Zero(1, 2), question);
    // The bisection meets 1.25 itself, where the two classes tie.
    EXPECT_LT(subject.radius(), distance);
    EXPECT_NEAR(subject.radius(), distance, 1e-4);
    EXPECT_NEAR(subject.attack_distance(), distance * 1.003, distance * 0.003);
    // With y at the foot of its range, or held fixed, only x can lower the logit.
    question.domain = Domain::box(Vector{{-9, 0}}, Vector{{9, 9}});
    EXPECT_NEAR(OneRow(graph, Matrix::Zero(1, 2), question).radius(), 10.0 / 3, 1e-4);
    question.domain = {};
    question.inputs = {0};
    EXPECT_NEAR(OneRow(graph, Matrix::Zero(1, 2), question).radius(), 10.0 / 3, 1e-4);
  }
}

TEST(LinearBounds, TuningFindsALowerLineBetweenThePieces) {
  // 1 + relu(x) - x / 2 is never under 1, but the lines 0 and x prove that only up to |x| = 2.
  const Network network{Matrix{{1}}, Vector{{0}}, Matrix{{1}}, Vector{{1}}, Matrix{{-0.5}}};
  const OneRow subject(Graph(network), Matrix{{0}}, measured_in(Norm::linf));
  EXPECT_NEAR(subject.radius(), 2, 1e-4);
  EXPECT_GT(subject.radius(LeadEffort::tuned), 20);
}

TEST(LinearBounds, PayForRoundingAndOverflow) {
  const auto proves_positive = [](const Graph& graph, double x, double radius) {
    const proof::Neighbourhood around(measured_in(Norm::linf), 1);
    const proof::LeadProblem shared(graph, around);
    const proof::OutputGap lead{-1, 0};
    return proof::LeadBounds(shared).bound(&x, radius, {&lead, 1}, LeadEffort::tuned)[0] < 0;
  };
  // The slope 1e16 + 1 - 1e16 is 1, but 0 in float64, so the logit 0.5 - x seems to be constant.
  const auto cancelling = [](double large) {
    return make_chain(
        {{Matrix{{1}, {1}, {1}}, Vector::Zero(3)}, {Matrix{{-large, -1, large}}, Vector{{0.5}}}});
  };
  EXPECT_TRUE(proves_positive(cancelling(1e3), 0.3, 0.1));
  EXPECT_FALSE(proves_positive(cancelling(1e16), 0.4, 0.2));
  const DenseLayer huge{Matrix{{1e200}}, Vector{{0}}};
  EXPECT_FALSE(proves_positive(make_chain({huge, huge, {Matrix{{-1}}, Vector{{1}}}}), -1, 2));
}

TEST(LinearBounds, PassThroughAConvolutionAsThroughItsMatrix) {
  Random random(2);
  const Convolution::Axis axis{.input = 3, .output = 3, .kernel = 3, .padding = 1};
  const auto layers = random_layers(random, {18, 2, 18, 3});
  const auto step = LinearOperator::convolution({2, 2, 1, {axis, axis}}, layers[0].weight);
  Matrix matrix = Matrix::Zero(18, 18);
  for (Index i = 0; i < 18; ++i) {
    step.for_each_in_row(i, [&](Index k, double weight) { matrix(i, k) = weight; });
  }
  const Matrix row = layers[2].weight.row(0);
  const auto radius = [&](const LinearOperator& each, Norm norm) {
    GraphBuilder builder(18);
    auto x = builder.activate(builder.apply(GraphBuilder::input(), each), {Activation()});
    x = builder.add(x, builder.activate(builder.apply(x, each), {Activation()}));
    const Graph graph = builder.finish(builder.dense(x, layers[2].weight));
    return OneRow(graph, row, measured_in(norm)).radius();
  };
  for (const Norm norm : kRadiusNorms) {
    EXPECT_GT(radius(step, norm), 0);
    EXPECT_NEAR(radius(step, norm), radius(LinearOperator::dense(matrix), norm), 1e-4);
  }
}

TEST(AuditRadii, AListedRadiusIsProvedAsItStands) {
  // The logit is 1 near the row, and has its slope of 100 only from x = 1 on.
  const Network network{Matrix{{1}}, Vector{{-1}}, Matrix{{-100}}, Vector{{1}}, {}};
  const ClassifierAudit found =
      audit(network, {Matrix{{0}}, Matrix{{1}}}, {.classes = {"0", "1"}, .radii = {2, 1.009, 0.5}})
          .classifier.value();
  EXPECT_EQ(found.grid, (std::vector{0.5, 1.009, 2.0}));
  EXPECT_GE(found.radii[0], 1.009);
  EXPECT_LT(found.radii[0], 1.01);
}

}  // namespace
}  // namespace kinkbound
