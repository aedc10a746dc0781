#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "kinkbound/error.hpp"
#include "model/graph.hpp"

namespace kinkbound {
namespace {

using testing::HasSubstr;

Matrix normal_entries(Random& random, Index rows, Index cols) {
  Matrix matrix(rows, cols);
  random.fill_normal(matrix);
  return matrix;
}

Convolution random_convolution(Random& random) {
  const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random.below(most)); };
  const Index groups = up_to(3);
  Convolution shape{groups * up_to(3), groups * up_to(3), groups};
  for (Convolution::Axis& axis : shape.axes) {
    axis = {up_to(7), up_to(6), up_to(4), up_to(3), up_to(2), up_to(6) - 3};
  }
  return shape;
}

/// Straight from the definition, one product at a time.
Matrix convolution_matrix(const Convolution& shape, const Matrix& kernel) {
  const auto& [down, across] = shape.axes;
  const Index inputs = shape.in_channels / shape.groups;
  Matrix matrix = Matrix::Zero(shape.out_channels * shape.output_area(),
                               shape.in_channels * shape.input_area());
  for (Index row = 0; row < matrix.rows(); ++row) {
    const Index channel = row / shape.output_area();
    for (Index tap = 0; tap < kernel.cols(); ++tap) {
      const Index y = row / across.output % down.output * down.stride - down.padding +
                      tap / across.kernel % down.kernel * down.dilation;
      const Index x = row % across.output * across.stride - across.padding +
                      tap % across.kernel * across.dilation;
      const Index plane =
          channel / (shape.out_channels / shape.groups) * inputs + tap / shape.kernel_area();
      if (0 <= y && y < down.input && 0 <= x && x < across.input) {
        matrix(row, (plane * down.input + y) * across.input + x) += kernel(channel, tap);
      }
    }
  }
  return matrix;
}

template <typename T>
void expect_products(const LinearOperator& step, const Matrix& matrix, Index count,
                     Random& random) {
  const double tolerance = std::is_same_v<T, float> ? 1e-3 : 1e-11;
  for (const bool add : {false, true}) {
    const Matrix in = normal_entries(random, matrix.cols(), count);
    const Matrix out = normal_entries(random, matrix.rows(), count);
    const MatrixOf<T> given_in = in.array().cast<T>();
    const MatrixOf<T> given_out = out.array().cast<T>();
    MatrixOf<T> forward = given_out;
    MatrixOf<T> backward = given_in;
    step.apply<T>(forward, given_in, add);
    step.apply_transposed<T>(backward, given_out, add);
    const double kept = add ? 1 : 0;
    const Matrix expected_forward = product(matrix, in) + kept * out;
    const Matrix expected_backward = product(transposed(matrix), out) + kept * in;
    EXPECT_LT((forward.template cast<double>() - expected_forward).cwiseAbs().maxCoeff(),
              tolerance);
    EXPECT_LT((backward.template cast<double>() - expected_backward).cwiseAbs().maxCoeff(),
              tolerance);
  }
}

void expect_entries(const LinearOperator& step, const Matrix& matrix) {
  Matrix visited = Matrix::Zero(step.rows(), step.cols());
  for (Index row = 0; row < step.rows(); ++row) {
    Index previous = -1;
    step.for_each_in_row(row, [&](Index column, double value) {
      EXPECT_LT(std::exchange(previous, column), column);
      visited(row, column) = value;
    });
  }
  EXPECT_EQ(visited, matrix);
  EXPECT_LE((matrix.array() != 0).rowwise().count().maxCoeff(), step.longest_row());
  EXPECT_LE((matrix.array() != 0).colwise().count().maxCoeff(), step.longest_column());
}

void expect_operator(const LinearOperator& step, const Matrix& matrix, Random& random) {
  ASSERT_EQ(step.rows(), matrix.rows());
  ASSERT_EQ(step.cols(), matrix.cols());
  expect_entries(step, matrix);
  for (const Index count : {1, 3, 8}) {
    expect_products<double>(step, matrix, count, random);
    expect_products<float>(step, matrix, count, random);
  }
  const Matrix sizes = matrix.cwiseAbs();
  const Matrix in = normal_entries(random, matrix.cols(), 1);
  const Matrix out = normal_entries(random, matrix.rows(), 1);
  Vector forward = out;
  Vector backward = in;
  step.add_absolute(forward, in);
  step.add_absolute_transposed(backward, out);
  EXPECT_LT((forward - out - product(sizes, in)).norm(), 1e-10);
  EXPECT_LT((backward - in - product(transposed(sizes), out)).norm(), 1e-10);
}

template <typename Action>
std::string builder_refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

TEST(LinearOperators, ActAsTheirMatrices) {
  Random random(1);
  const Matrix dense = normal_entries(random, 13, 21);
  expect_operator(LinearOperator::dense(dense), dense, random);
  expect_operator(LinearOperator::identity(5), Matrix::Identity(5, 5), random);
  expect_operator(LinearOperator::diagonal(Vector{{2, -3}}), Matrix{{2, 0}, {0, -3}}, random);
  expect_operator(LinearOperator::gather(std::vector<Index>{2, -1, 2, 0}, 3),
                  Matrix{{0, 0, 1}, {0, 0, 0}, {0, 0, 1}, {1, 0, 0}}, random);
}

TEST(LinearOperators, ConvolutionsActAsTheirDefinition) {
  Random random(2);
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const Convolution shape = random_convolution(random);
    const Matrix kernel = normal_entries(random, shape.out_channels, shape.taps());
    const Matrix matrix = convolution_matrix(shape, kernel);
    expect_operator(LinearOperator::convolution(shape, kernel), matrix, random);
    expect_operator(LinearOperator::transposed_convolution(shape, kernel), matrix.transpose(),
                    random);
  }
}

TEST(LinearOperators, AConvolutionIsCutIntoBlocksInsideARow) {
  Random random(3);
  const Convolution shape{24, 1, 1, {{{9, 9, 5, 1, 1, 2}, {11, 6, 5, 2, 1, 2}}}};
  const Matrix kernel = normal_entries(random, 1, shape.taps());
  expect_products<double>(LinearOperator::convolution(shape, kernel),
                          convolution_matrix(shape, kernel), 16, random);
}

TEST(LinearOperators, AConvolutionIsSharedOutByChannelsImagesAndPlaces) {
  const ThreadBudget budget(3);
  Random random(4);
  const std::vector<std::pair<Convolution, Index>> cases{
      {{45, 37, 1, {{{5, 5, 3, 1, 1, 1}, {6, 3, 3, 2, 1, 1}}}}, 70},
      {{36, 12, 1, {{{3, 3, 3, 1, 1, 1}, {40, 40, 3, 1, 1, 1}}}}, 36},
      {{2, 4, 2, {{{30, 9, 3, 3, 13, 12}, {9, 4, 2, 2, 3, 0}}}}, 12}};
  for (const auto& [shape, images] : cases) {
    const Matrix kernel = normal_entries(random, shape.out_channels, shape.taps());
    const LinearOperator step = LinearOperator::convolution(shape, kernel);
    const Matrix matrix = convolution_matrix(shape, kernel);
    expect_products<double>(step, matrix, images, random);
    expect_products<float>(step, matrix, images, random);
  }
}

TEST(GraphBuilders, ComputeBranchesResidualsAndMaxima) {
  GraphBuilder builder(2);
  const auto x = GraphBuilder::input();
  const auto hidden =
      builder.activate(builder.dense(x, Matrix{{1, 2}, {-1, 1}}, Vector{{1, 0}}), {Activation()});
  const auto largest =
      builder.maximum(builder.add(hidden, x), builder.dense(x, Matrix{{0, 9}, {1, 0}}));
  builder.activate(largest, {Activation::named("tanh")});  // which nothing reads
  const Graph graph = builder.finish(builder.concatenate({largest, x}));
  EXPECT_EQ(graph.depth(), 2);
  EXPECT_EQ(graph.units(), 4);
  const Matrix inputs{{3, 1}, {-2, 4}};
  const Matrix expected{{9, 3, 3, 1}, {36, 10, -2, 4}};
  EXPECT_EQ(evaluate(graph, inputs), expected);
  GraphBuilder copy(2);
  EXPECT_EQ(evaluate(copy.finish(append_graph(copy, x, graph)), inputs), expected);
}

TEST(GraphBuilders, TwoDenseLayersAreANetworkAndNothingIsMultipliedOut) {
  GraphBuilder builder(1);
  const auto first = builder.dense(GraphBuilder::input(), Matrix{{0.1}}, Vector{{0.2}});
  const auto last = builder.dense(builder.activate(first, {Activation()}), Matrix{{0.3}});
  const Graph two = builder.finish(last);
  ASSERT_NE(two.two_layer(), nullptr);
  EXPECT_EQ(two.two_layer()->hidden_bias[0], 0.2);
  const Graph three = builder.finish(builder.dense(last, Matrix{{0.7}}));
  EXPECT_EQ(three.two_layer(), nullptr);
  EXPECT_EQ(three.nodes().size(), 4U);
  EXPECT_EQ(evaluate(builder.finish(GraphBuilder::input()), Matrix{{5}})(0), 5);
}

TEST(GraphBuilders, FaultsAndLimitsNameTheStep) {
  GraphBuilder builder(2);
  const auto x = GraphBuilder::input();
  builder.name("fc");
  const auto fault = [&](const auto& action) {
    std::string message = builder_refusal(action);
    EXPECT_THAT(message, HasSubstr("node 'fc'"));
    return message;
  };
  EXPECT_THAT(fault([&] { builder.dense(x, Matrix::Ones(2, 3)); }), HasSubstr("takes 3 values"));
  EXPECT_THAT(fault([&] { builder.dense(x, Matrix::Ones(2, 2), Vector::Ones(3)); }),
              HasSubstr("do not match"));
  EXPECT_THAT(fault([&] { builder.dense(x, Matrix{{1, NAN}}); }), HasSubstr("NaN"));
  EXPECT_THAT(fault([&] { builder.dense(x, Matrix(0, 2)); }), HasSubstr("no values"));
  EXPECT_THAT(fault([&] { builder.activate(x, std::vector<Activation>(3)); }),
              HasSubstr("3 activations"));
  EXPECT_THAT(fault([&] { builder.add(x, {99}); }), HasSubstr("no earlier step"));
  EXPECT_THAT(fault([&] { builder.apply(x, LinearOperator::identity(kMostGraphValues + 1)); }),
              HasSubstr("limit"));
  auto deep = x;
  for (Index layer = 0; layer < kMostGraphDepth; ++layer) {
    deep = builder.activate(deep, {Activation()});
  }
  EXPECT_THAT(fault([&] { builder.activate(deep, {Activation()}); }), HasSubstr("a depth of"));
}

TEST(LinearOperators, ConvolutionsPastTheLimitsAreRefused) {
  constexpr Index kLong = Index{1} << 20;
  const Convolution huge{kLong, kLong, kLong, {{{kLong, kLong}, {kLong, kLong}}}};
  EXPECT_THAT(builder_refusal([&] { LinearOperator::convolution(huge, Matrix::Ones(kLong, 1)); }),
              HasSubstr("limit"));
  EXPECT_THAT(builder_refusal([] {
                LinearOperator::convolution({3, 2, 2}, Matrix::Ones(2, 1));
              }),
              HasSubstr("groups"));
}

}  // namespace
}  // namespace kinkbound
