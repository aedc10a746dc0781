#include "kinkbound/diff.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kinkbound/error.hpp"
#include "support/networks.hpp"

namespace kinkbound {
namespace {

DiffResult diff_on(const Network& first, const Network& second, const Domain& domain,
                   Norm norm = Norm::l2) {
  DiffOptions options;
  options.question = support::make_question(domain, norm);
  options.gap = 0.02;
  options.time_limit = INFINITY;
  options.run.threads = 1;
  return diff(first, second, options);
}

/// One output. Each unit is its row, its bias and its output weight.
Network diff_units(const Matrix& units, const std::string& activation = "relu") {
  const Index inputs = units.cols() - 2;
  return support::make_network(units.leftCols(inputs), units.col(inputs),
                               units.col(inputs + 1).transpose(), activation);
}

Network diff_zero(Index inputs) { return diff_units(Matrix::Zero(1, inputs + 2)); }

Network diff_perturbed(Network network, Random& random, double size) {
  network.hidden_weight += size * support::grid_matrix(random, network.width(), network.inputs());
  network.hidden_bias += size * support::grid_matrix(random, network.width(), 1);
  network.output_weight += size * support::grid_matrix(random, network.outputs(), network.width());
  network.output_bias += size * support::grid_matrix(random, network.outputs(), 1);
  return network;
}

double diff_largest_among(const Network& first, const Network& second, const Matrix& points,
                          Norm norm) {
  const Matrix gaps = (evaluate(first, points) - evaluate(second, points)).cwiseAbs();
  if (norm == Norm::l2) {
    return gaps.rowwise().norm().maxCoeff();
  }
  return norm == Norm::l1 ? gaps.rowwise().sum().maxCoeff() : gaps.maxCoeff();
}

/// A grid on [-1, 1]^inputs, moved onto the unit ball or sphere if the domain is one.
Matrix diff_grid(Index inputs, Index side, const Domain& domain) {
  Matrix points(std::lround(std::pow(side, inputs)), inputs);
  for (Index i = 0; i < points.rows(); ++i) {
    double square = 0;
    for (Index k = 0, rest = i; k < inputs; ++k, rest /= side) {
      points(i, k) = 2.0 * static_cast<double>(rest % side) / static_cast<double>(side - 1) - 1;
      square += points(i, k) * points(i, k);
    }
    if (domain.kind() == Domain::Kind::sphere ||
        (domain.kind() == Domain::Kind::ball && square > 1)) {
      points.row(i) /= std::sqrt(square);
    }
  }
  return points;
}

TEST(Diff, RescaledPermutedSplitAndFlippedUnitsAreEqual) {
  Random random(1);
  const Network first = support::grid_network(random, 3, 4, 2);
  Network second = support::grid_network(random, 3, 5, 2);
  const std::array<Index, 5> source = {3, 0, 2, 1, 1};
  const std::array<double, 5> gain = {4, 0.125, -1, 1, 2};
  const std::array<double, 5> share = {0.25, 8, 1, 0.25, 0.375};
  for (Index j = 0; j < 5; ++j) {
    second.hidden_weight.row(j) = gain[j] * first.hidden_weight.row(source[j]);
    second.hidden_bias[j] = gain[j] * first.hidden_bias[source[j]];
    second.output_weight.col(j) = share[j] * first.output_weight.col(source[j]);
  }
  EXPECT_EQ(diff_on(first, second, {}).verdict, DiffVerdict::different);
  // relu(z) = relu(-z) + z
  second.skip = first.output_weight.col(2) * first.hidden_weight.row(2);
  second.output_bias = first.output_weight.col(2) * first.hidden_bias[2];
  for (const Domain& domain : {Domain(), Domain::ball(2), Domain::box(-1, 3), Domain::sphere()}) {
    EXPECT_EQ(diff_on(first, second, domain).verdict, DiffVerdict::equal);
    EXPECT_EQ(diff_on(second, first, domain).verdict, DiffVerdict::equal);
  }
}

TEST(Diff, AKinkThatOnlyTouchesTheDomainIsNoDifference) {
  const Network cap = diff_units(Matrix{{3, 4, 0, -5, 1}});
  EXPECT_EQ(diff_on(cap, diff_zero(3), Domain::ball(1)).verdict, DiffVerdict::equal);
  EXPECT_EQ(diff_on(cap, diff_zero(3), Domain::sphere()).verdict, DiffVerdict::equal);
  for (const Domain& domain : {Domain(), Domain::ball(1 + 1e-12)}) {
    const Vector x = diff_on(cap, diff_zero(3), domain).point.value().x;
    EXPECT_GT(3 * x[0] + 4 * x[1], 5);
  }
}

TEST(Diff, FixedInputsCount) {
  for (const char* activation : {"relu", "gelu"}) {
    const Network first = diff_units(Matrix{{1, 2, 0, 1}, {0, 1, 1, 1}}, activation);
    const Network second = diff_units(Matrix{{1, 0, 1, 1}, {0, 3, 0, 1}}, activation);
    const auto slice = [](double y) { return Domain::box(Vector{{-2, y}}, Vector{{2, y}}); };
    EXPECT_EQ(diff_on(first, second, slice(0.5)).verdict, DiffVerdict::equal);
    EXPECT_EQ(diff_on(first, second, slice(1)).point.value().x[1], 1);
  }
}

TEST(Diff, KinksCanCancelOnTheCircleAlone) {
  // A pyramid over the square |x| + |y| <= 1, which is 0 outside it on the unit disc.
  const Network pyramid = diff_units(Matrix{{1, 0, 0, -1},
                                            {-1, 0, 0, -1},
                                            {0, 1, 0, -1},
                                            {0, -1, 0, -1},
                                            {1, 1, -1, 1},
                                            {1, -1, -1, 1},
                                            {-1, 1, -1, 1},
                                            {-1, -1, -1, 1},
                                            {0, 0, 1, 1}});
  EXPECT_EQ(diff_on(pyramid, diff_zero(2), Domain::sphere()).verdict, DiffVerdict::equal);
  EXPECT_EQ(diff_on(pyramid, diff_zero(2), Domain::ball(1)).largest.value().lower, 1);
  // Both are 0 at the three points that fix an affine function.
  for (const double bias : {0.0, -0.5}) {
    const Network cap = diff_units(Matrix{{0, -1, bias, 1}});
    EXPECT_LT(diff_on(cap, diff_zero(2), Domain::sphere()).point.value().x[1], bias);
  }
}

TEST(Diff, FindsThinSlabsAndFarKinks) {
  constexpr double kWidth = 0x1p-48;
  const Network tent = diff_units(Matrix{
      {1, 2, -1, -0.375 + kWidth, 1}, {1, 2, -1, -0.375, -2}, {1, 2, -1, -0.375 - kWidth, 1}});
  for (const Domain& domain : {Domain(), Domain::ball(1), Domain::box(-1, 1), Domain::sphere()}) {
    const DiffPoint point = diff_on(tent, diff_zero(3), domain).point.value();
    EXPECT_NEAR(point.x[0] + 2 * point.x[1] - point.x[2], 0.375, 2 * kWidth);
    EXPECT_GT(point.difference[0], 0);
  }
  const Network far = diff_units(Matrix{{1e-30, 0, -1e30, 1}});
  EXPECT_GT(diff_on(far, diff_zero(2), {}).point.value().x[0], 1e60);
}

TEST(Diff, ADifferenceBetweenNeighbouringDoublesHasNoPoint) {
  // A tent that starts at 1, peaks halfway to the next double, and ends there.
  constexpr double kUlp = 0x1p-52;
  Network tent = diff_units(Matrix{{1, -1, 2}, {1, -1, -1}, {1, -1 - kUlp, 2}});
  tent.activations = {Activation(), Activation::piecewise_linear({kUlp / 2}, {0, 4}), Activation()};
  const DiffResult result = diff_on(tent, diff_zero(1), Domain::box(0, 2));
  EXPECT_EQ(result.verdict, DiffVerdict::different);
  EXPECT_FALSE(result.point);
  EXPECT_GE(result.largest.value().upper, kUlp);
}

TEST(Diff, FindsEveryChangeOfOneUlp) {
  Random random(2);
  const Network first = support::grid_network(random, 2, 3, 2, "leaky_relu:0.25");
  for (int place = 0; place < 4; ++place) {
    Network second = first;
    double& weight = *std::array{second.hidden_weight.data(), second.hidden_bias.data(),
                                 second.output_weight.data(), second.output_bias.data()}[place];
    weight = std::nextafter(weight, INFINITY);
    const DiffResult result = diff_on(first, second, Domain::box(-1, 1));
    EXPECT_FALSE(result.point.value().difference.isZero(0));
    EXPECT_LT(result.largest.value().upper, 1e-12);
  }
}

TEST(Diff, SmoothUnitsCancelOrAreLeftUndecided) {
  const auto flipped = [](const char* activation, double sign) {
    return diff_units(Matrix{{-2, 1, sign}}, activation);
  };
  const auto plain = [](const char* activation) {
    return diff_units(Matrix{{2, -1, 1}}, activation);
  };
  EXPECT_EQ(diff_on(plain("tanh"), flipped("tanh", -1), {}).verdict, DiffVerdict::equal);
  EXPECT_EQ(diff_on(plain("softsign"), flipped("softsign", -1), {}).verdict, DiffVerdict::equal);
  Network sigmoid = flipped("sigmoid", -1);
  sigmoid.output_bias[0] = 1;
  EXPECT_EQ(diff_on(plain("sigmoid"), sigmoid, {}).verdict, DiffVerdict::equal);
  for (const char* activation : {"gelu", "gelu_tanh", "silu", "softplus", "elu"}) {
    Network gated = flipped(activation, 1);
    gated.skip = Matrix{{2}};
    gated.output_bias[0] = -1;
    EXPECT_EQ(diff_on(plain(activation), gated, {}).verdict,
              activation[0] == 'e' ? DiffVerdict::different : DiffVerdict::equal);
  }
  // tanh(z) = 2 sigmoid(2 z) - 1
  Network doubled = diff_units(Matrix{{4, -2, 2}}, "sigmoid");
  doubled.output_bias[0] = -1;
  EXPECT_EQ(diff_on(plain("tanh"), doubled, Domain()).verdict, DiffVerdict::undecided);
}

TEST(Diff, BracketsAgreeWithDenseGrids) {
  const std::array domains = {Domain::box(-1, 1), Domain::ball(1), Domain::sphere()};
  const std::array activations = {"relu", "hardtanh", "abs", "leaky_relu:0.1"};
  for (int seed = 0; seed < support::case_count(27); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Domain& domain = domains[seed / 3 % 3];
    const bool sphere = domain.kind() == Domain::Kind::sphere;
    const Index inputs = std::max(1 + seed % 3, sphere ? 2 : 1);
    const Norm norm = sphere ? Norm::l2 : support::kNorms[seed / 9];
    const Network first =
        support::grid_network(random, inputs, 3, 1 + seed % 2, activations[seed % 4]);
    const Network second = diff_perturbed(first, random, seed % 5 == 0 ? 1 : 0.01);
    const DiffResult result = diff_on(first, second, domain, norm);
    const DiffBounds largest = result.largest.value();
    const Matrix grid = diff_grid(inputs, std::array{2000, 80, 20}[inputs - 1], domain);
    const double seen = diff_largest_among(first, second, grid, norm);
    EXPECT_GE(largest.upper, seen * (1 - 1e-12));
    EXPECT_LE(largest.upper, largest.lower * 1.1);
    EXPECT_NEAR(diff_largest_among(first, second, result.point.value().x.transpose(), norm),
                largest.lower, 1e-12);
  }
}

TEST(Diff, TheRelaxationCoversEveryCornerOfACube) {
  const std::array activations = {"relu", "tanh", "relu6", "gelu", "abs", "elu", "sigmoid"};
  const Index inputs = 8;
  const Matrix corners = diff_grid(inputs, 2, Domain::box(-1, 1));
  for (int seed = 0; seed < support::case_count(21); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Network first =
        support::grid_network(random, inputs, 1 + seed, 1 + seed % 4, activations[seed % 7]);
    const Network second = diff_perturbed(first, random, seed % 5 == 0 ? 1 : 0.01);
    const Norm norm = support::kNorms[seed % 3];
    const auto upper = [&](const Domain& domain) {
      const DiffOptions options{
          .question = support::make_question(domain, norm), .time_limit = 0, .run = {}};
      return diff(first, second, options).largest.value().upper;
    };
    for (const double radius : {0.001, 0.1, 2.0}) {
      const double seen = diff_largest_among(first, second, radius * corners, norm);
      EXPECT_GE(upper(Domain::box(-radius, radius)), seen * (1 - 1e-12));
      EXPECT_GE(upper(Domain::ball(radius * 2.8285)), seen * (1 - 1e-12));
    }
  }
}

TEST(Diff, RefusesOtherShapes) {
  Random random(3);
  const Network network = support::grid_network(random, 2, 3, 2);
  EXPECT_THROW(diff(network, support::grid_network(random, 3, 3, 2)), InputError);
  EXPECT_THROW(diff(network, support::grid_network(random, 2, 3, 1)), InputError);
}

}  // namespace
}  // namespace kinkbound
