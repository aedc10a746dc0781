// Bounds from the norms of single steps, against dense matrices and exact enumeration.
#include <gtest/gtest.h>

#include <numbers>

#include "certify/graph/norm_advice.hpp"
#include "proof/graph/step_norm.hpp"
#include "support/brackets.hpp"
#include "support/graph_enumeration.hpp"
#include "support/graphs.hpp"

namespace kinkbound::support {
namespace {

LinearOperator random_convolution(Random& random) {
  Convolution shape;
  shape.groups = 1 + random.below(2);
  shape.in_channels = shape.groups * (1 + random.below(2));
  shape.out_channels = shape.groups * (1 + random.below(3));
  for (Convolution::Axis& axis : shape.axes) {
    axis = {.input = 5 + random.below(4),
            .kernel = 1 + random.below(3),
            .stride = 1 + random.below(2),
            .dilation = 1 + random.below(2),
            .padding = random.below(3)};
    axis.output =
        (axis.input + 2 * axis.padding - axis.dilation * (axis.kernel - 1) - 1) / axis.stride + 1;
  }
  const Matrix kernel = grid_matrix(random, shape.out_channels, shape.taps());
  return random.below(2) == 0 ? LinearOperator::convolution(shape, kernel)
                              : LinearOperator::transposed_convolution(shape, kernel);
}

double norm_by_power_iteration(const Matrix& matrix) {
  Vector direction = Vector::LinSpaced(matrix.cols(), 1, 2).array().sin();
  for (int step = 0; step < 60; ++step) {
    direction = product(transposed(matrix), product(matrix, Matrix(direction))).normalized();
  }
  return product(matrix, Matrix(direction)).norm();
}

TEST(StepNorms, HoldEveryKindOfConvolution) {
  for (int seed = 0; seed < case_count(100); ++seed) {
    Random random(seed, 93);
    const LinearOperator step = random_convolution(random);
    const Index output_area = proof::channel_areas(step).output;
    const Index input_area = proof::channel_areas(step).input;
    const Vector rows = grid_matrix(random, step.rows() / output_area, 1).array().abs() + 0.1;
    const Vector columns = grid_matrix(random, step.cols() / input_area, 1).array().abs() + 0.1;
    Matrix dense = Matrix::Zero(step.rows(), step.cols());
    for (Index row = 0; row < step.rows(); ++row) {
      step.for_each_in_row(row, [&](Index k, double weight) {
        dense(row, k) = rows[row / output_area] * weight * columns[k / input_area];
      });
    }
    const double norm = norm_by_power_iteration(dense);
    const double proved =
        proof::prove_step_norm(step, rows, columns, {norm / 2, 1.004, 1, [] { return false; }});
    EXPECT_GE(proved, norm) << seed;
    EXPECT_LE(proved, 1.6 * norm) << seed;
  }
}

double bound_of_norms(const Graph& graph, const Question& question) {
  proof::GraphChecker checker(graph, question, false);
  proof::GraphCursor& cursor = checker.new_cursor();
  prove_by_norms(cursor);
  return cursor.bound();
}

TEST(StepNorms, HoldTheTrueConstantOfSmallGraphs) {
  for (int seed = 0; seed < case_count(360); ++seed) {
    Random random(seed, 92);
    const Graph graph =
        random_graph(random, seed % 4 == 0 ? GraphFamily::mixed : GraphFamily::branched);
    Question question = random_question(random, graph, static_cast<Domain::Kind>(seed / 9 % 3));
    question.norm = kNorms[seed % 3];
    question.output_norm = kNorms[seed / 3 % 3];
    const double bound = bound_of_norms(graph, question);
    ASSERT_LT(bound, proof::kUnproved) << case_text(graph, question);
    EXPECT_LE(GraphEnumeration(graph, question).compare(bound), 0) << case_text(graph, question);
  }
}

// Each weight is 1, and two rounds of maxima follow.
TEST(StepNorms, MaximaCostNoFactorInTheInfNormOrTheOneNorm) {
  GraphBuilder builder(4);
  const auto pick = [&](Index k) {
    return builder.apply(GraphBuilder::input(), LinearOperator::gather(std::vector{k}, 4));
  };
  const Graph graph = builder.finish(
      builder.maximum(builder.maximum(pick(0), pick(1)), builder.maximum(pick(2), pick(3))));
  for (const Norm norm : {Norm::linf, Norm::l1}) {
    Question question;
    question.norm = norm;
    EXPECT_NEAR(bound_of_norms(graph, question), 1, 1e-9);
  }
}

// The middle entry is in both windows.
TEST(StepNorms, OverlappingMaximaCostTheRootOfTheOverlap) {
  GraphBuilder builder(5);
  const auto pick = [&](Index first) {
    return builder.apply(GraphBuilder::input(),
                         LinearOperator::gather(std::vector{first, first + 2}, 5));
  };
  const Graph graph = builder.finish(builder.maximum(builder.maximum(pick(0), pick(1)), pick(2)));
  EXPECT_NEAR(bound_of_norms(graph, {}), std::numbers::sqrt2, 1e-9);
}

}  // namespace
}  // namespace kinkbound::support
