#include "kinkbound/data_floor.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.hpp"
#include "kinkbound/error.hpp"
#include "proof/paper/flow_bound.hpp"

namespace kinkbound {
namespace {

Dataset normal_points(Index rows, Index inputs, Index outputs, std::uint64_t seed) {
  Dataset data{.inputs = Matrix(rows, inputs), .labels = Matrix(rows, outputs)};
  Random random(seed);
  random.fill_normal(data.inputs);
  random.fill_normal(data.labels);
  return data;
}

Dataset points_on_a_line(const std::vector<double>& inputs, const std::vector<double>& labels) {
  Dataset data = normal_points(std::ssize(inputs), 1, 1, 0);
  std::ranges::copy(inputs, data.inputs.data());
  std::ranges::copy(labels, data.labels.data());
  return data;
}

void map_cells(Matrix& table, double factor, double offset = 0) {
  std::for_each(table.data(), table.data() + table.size(),
                [&](double& cell) { cell = cell * factor + offset; });
}

Rational exact_squared_distance(const Matrix& table, Index i, Index j) {
  Rational sum;
  for (Index column = 0; column < table.cols(); ++column) {
    const Rational step = Rational(table(i, column)) - table(j, column);
    sum += step * step;
  }
  return sum;
}

Rational exact_squared_slope(const Dataset& data, Index i, Index j) {
  return exact_squared_distance(data.labels, i, j) / exact_squared_distance(data.inputs, i, j);
}

void expect_just_below_root(double floor, const Rational& square) {
  const Rational found = Rational(floor) * floor;
  EXPECT_TRUE(found <= square) << floor;
  EXPECT_TRUE(found >= square * (1 - 1e-12)) << floor;
}

void expect_brute_force_floor(const Dataset& data) {
  Rational steepest;
  for (Index j = 0; j < data.size(); ++j) {
    for (Index i = 0; i < j; ++i) {
      steepest = std::max(steepest, exact_squared_slope(data, i, j));
    }
  }
  const DataFloor result = data_floor(data);
  expect_just_below_root(result.floor, steepest);
  ASSERT_EQ(result.pair_count, 1);
  EXPECT_TRUE(exact_squared_slope(data, result.pairs[0].first, result.pairs[0].second) == steepest);
}

void expect_tight_floor(const DataFloor& result, double best) {
  EXPECT_LE(result.floor, best * (1 + 1e-12));
  EXPECT_GE(result.fit_constant.value_or(0), best * (1 - 1e-9));
  EXPECT_LE(result.fit_constant.value_or(0), result.floor * 1.01);
  EXPECT_FALSE(result.cut_short);
}

TEST(DataFloor, ExactFitIsTheSteepestPair) {
  for (Index seed = 0; seed < 8; ++seed) {
    expect_brute_force_floor(normal_points(2 + 3 * seed, 1 + seed * seed % 19, 1 + seed % 3, seed));
  }
}

TEST(DataFloor, ExactFitAtAnyScaleAndOffset) {
  const double cases[][4] = {{1e300, 0, 1e290, 0},   {1e-300, 0, 1e-200, 0}, {1e-320, 0, 1e-318, 0},
                             {5e307, 0, 5e307, 0},   {1, 1e13, 1, -1e14},    {1e-100, 0, 1e150, 0},
                             {1e160, 1e170, 1e-9, 1}};
  for (const auto& [input_scale, input_offset, label_scale, label_offset] : cases) {
    for (const Index outputs : {1, 2}) {
      Dataset data = normal_points(12, 3, outputs, 5);
      map_cells(data.inputs, input_scale, input_offset);
      map_cells(data.labels, label_scale, label_offset);
      SCOPED_TRACE(input_scale);
      expect_brute_force_floor(data);
    }
  }
  expect_brute_force_floor(points_on_a_line({-1.7e308, 1.7e308}, {1.7e308, -1.7e308}));
  expect_brute_force_floor(points_on_a_line({1e90, 1, 1.5, 3, 3.25}, {0, 1, 2, 0, 0.75}));
}

TEST(DataFloor, FindsNearDuplicatesThatProductsCannotResolve) {
  for (const Index outputs : {1, 3}) {
    Dataset data = normal_points(1100, 20, outputs, 1);
    // The second pair is the steeper, though its labels nearly agree.
    for (const auto& [i, j, step] : {std::tuple(3, 40, 1e-4), std::tuple(700, 1090, 1e-15)}) {
      std::copy_n(&data.inputs(i, 0), 20, &data.inputs(j, 0));
      data.inputs(j, 7) += step;
    }
    std::copy_n(&data.labels(700, 0), outputs, &data.labels(1090, 0));
    data.labels(1090, 0) += 1e-9;
    const DataFloor result = data_floor(data);
    expect_just_below_root(result.floor, exact_squared_slope(data, 700, 1090));
    EXPECT_EQ(result.pairs.at(0).first, 700);
    EXPECT_EQ(result.pairs.at(0).second, 1090);
  }
}

TEST(DataFloor, TwoPointsEachGiveWayByTheRootOfTheError) {
  const Dataset data = points_on_a_line({1, 5}, {-1, 1});
  for (const double root : {0x1p-60, 0.125, 0.5, 0.984375}) {
    const DataFloor result = data_floor(data, {.mse = root * root});
    EXPECT_TRUE(Rational(result.floor) <= (1 - Rational(root)) / 2);
    EXPECT_NEAR(result.floor, (1 - root) / 2, 1e-13);
  }
}

// The best fit to a straight line of slope 5 is the line turned about its mean.
TEST(DataFloor, StraightLineIsFlattenedAtAnyScale) {
  constexpr Index kRows = 150;
  const double deviation = std::sqrt((kRows * kRows - 1) / 12.0);
  for (const auto& [outputs, across, up] :
       {std::tuple(1, 1.0, 1.0), std::tuple(2, 1.0, 1.0), std::tuple(1, 0x1p-500, 0x1p400),
        std::tuple(2, 0x1p500, 0x1p-400)}) {
    Dataset data = normal_points(kRows, 1, outputs, 0);
    for (Index row = 0; row < kRows; ++row) {
      const auto place = static_cast<double>(row * 7 % kRows);
      data.inputs(row, 0) = across * place;
      data.labels(row, outputs - 1) = 4 * up * place;
      data.labels(row, 0) = (outputs == 1 ? 5 : 3) * up * place;
    }
    for (const double loss : {0.1, 4.0}) {
      const double mse =
          std::pow(loss * deviation * up, 2) / static_cast<double>(data.labels.cols());
      expect_tight_floor(data_floor(data, {.mse = mse}), (5 - loss) * up / across);
    }
  }
}

TEST(DataFloor, EqualInputsWithDifferentLabels) {
  // The rows at 0 have mean 1 and cost an MSE of 0.5 on their own.
  const Dataset data = points_on_a_line({0.0, 2, -0.0, 2}, {0, 7, 2, 7});
  const DataFloor impossible = data_floor(data, {.mse = std::nextafter(0.5, 0)});
  EXPECT_FALSE(impossible.fit_possible);
  EXPECT_TRUE(std::isinf(impossible.floor));
  EXPECT_EQ(impossible.least_mse, 0.5);
  ASSERT_EQ(impossible.pair_count, 1);
  EXPECT_EQ(impossible.pairs[0].first, 0);
  EXPECT_EQ(impossible.pairs[0].second, 2);
  expect_just_below_root(data_floor(data, {.mse = 0.5}).floor, 9);
  expect_just_below_root(data_floor(data, {.mse = 1.5}).floor, 4);
}

TEST(DataFloor, NearDuplicatesActAsDuplicatesOnceTheErrorCoversThem) {
  for (const double apart : {1e-9, 1e-17, 1e-200}) {
    const Dataset data = points_on_a_line({0, 2, apart, 2}, {0, 7, 2, 7});
    const DataFloor result = data_floor(data, {.mse = 1.5});
    EXPECT_NEAR(result.floor, 2, 0.01);
    EXPECT_NEAR(result.fit_constant.value_or(0), 2, 0.01);
  }
}

TEST(DataFloor, IsZeroWhereAConstantFits) {
  const Dataset data = points_on_a_line({0, 1, 2, 3}, {1, -1, 1, -1});
  for (const DataFloor& result :
       {data_floor(data, {.mse = 1}), data_floor(data, {.mse = 1e308}),
        data_floor(points_on_a_line({4}, {5})), data_floor(points_on_a_line({0, 1}, {0.1, 0.1}))}) {
    EXPECT_TRUE(result.fit_possible);
    EXPECT_EQ(result.floor, 0);
    EXPECT_EQ(result.fit_constant, 0);
  }
  EXPECT_EQ(data_floor(data).label_variance, 1);
}

// Each of four equal columns gives way by 1/2 at either end, and the rise of 1 left in each adds up
// to 2.
TEST(DataFloor, TheErrorIsAMeanOverLabelColumns) {
  const Dataset data{Matrix{{0}, {1}}, Matrix{{-1, -1, -1, -1}, {1, 1, 1, 1}}};
  const DataFloor result = data_floor(data, {.mse = 0.25});
  EXPECT_NEAR(result.floor, 2, 1e-9);
  EXPECT_DOUBLE_EQ(result.label_variance, 1);
}

TEST(DataFloor, WordsAreOneHotVectors) {
  Dataset data = points_on_a_line({0, 4, 4.5, 4.625}, {0, 2, 1, 1});
  data.classes = {"ant", "bee", "cat"};
  expect_just_below_root(data_floor(data).floor, 8);
}

TEST(DataFloor, SameAnswerOnOneAndTwoThreads) {
  for (const Index outputs : {1, 2}) {
    const Dataset data = normal_points(1100, 6, outputs, 2);
    for (const double mse : {0.0, 0.05}) {
      const DataFloor one =
          data_floor(data, {.mse = mse, .run = {.threads = 1, .stop = {}, .progress = {}}});
      const DataFloor two =
          data_floor(data, {.mse = mse, .run = {.threads = 2, .stop = {}, .progress = {}}});
      EXPECT_EQ(one.floor, two.floor);
      EXPECT_EQ(one.fit_constant, two.fit_constant);
      EXPECT_EQ(one.pair_count, two.pair_count);
      EXPECT_LE(one.fit_constant.value_or(HUGE_VAL), 1.01 * one.floor);
    }
  }
}

// With many inputs the scans keep their products, and columns of zeros change no distance.
TEST(DataFloor, KeptProductsGiveTheFloorOfFreshOnes) {
  const Dataset narrow = normal_points(1100, 12, 1, 5);
  Dataset wide{Matrix::Zero(1100, 40), narrow.labels};
  wide.inputs.leftCols(12) = narrow.inputs;
  const DataFloor fresh = data_floor(narrow, {.mse = 0.3, .time_limit = HUGE_VAL});
  const DataFloor kept = data_floor(wide, {.mse = 0.3, .time_limit = HUGE_VAL});
  EXPECT_NEAR(kept.floor, fresh.floor, 0.005 * fresh.floor);
  EXPECT_GE(kept.fit_constant.value_or(0), fresh.floor);
}

TEST(DataFloor, AnEarlyEndGivesAWeakerFloor) {
  const Dataset data = normal_points(600, 6, 1, 3);
  for (const double mse : {0.0, 0.1}) {
    const DataFloor full = data_floor(data, {.mse = mse});
    const RunControl stop{.threads = 1, .stop = [] { return true; }, .progress = {}};
    for (const DataFloor& early : {data_floor(data, {.mse = mse, .time_limit = 0}),
                                   data_floor(data, {.mse = mse, .run = stop})}) {
      EXPECT_TRUE(early.cut_short);
      EXPECT_GT(early.floor, 0);
      EXPECT_LE(early.floor, full.fit_constant.value_or(0));
      EXPECT_FALSE(early.fit_constant);
    }
  }
}

TEST(DataFloor, RefusesBadInput) {
  const Dataset data = points_on_a_line({0, 1}, {0, 1});
  EXPECT_THROW(data_floor(data, {.mse = -1}), InputError);
  EXPECT_THROW(data_floor(data, {.mse = NAN}), InputError);
  EXPECT_THROW(data_floor(data, {.time_limit = NAN}), InputError);
  EXPECT_THROW(data_floor(points_on_a_line({0, NAN}, {0, 1})), InputError);
}

// f(x) = x has slope 1 and an MSE of 1/16 on these rows, so no flow may prove more.
TEST(FlowChecker, NoFlowProvesMoreThanAKnownFit) {
  const Dataset data = points_on_a_line({0, 1, 0, 2}, {-0.25, 1.25, -0.25, 2.25});
  const proof::FlowChecker checker(data.inputs, data.labels, 0.0625);
  Random random(4);
  double best = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    proof::Flow flow;
    for (Index pair = 0; pair <= trial % 3; ++pair) {
      flow.pairs.push_back({random.below(3), random.below(3)});
      flow.amounts.push_back(static_cast<std::int32_t>(random.below(5) - 2));
    }
    best = std::max(best, checker.floor(flow));
  }
  EXPECT_LE(best, 1);
  EXPECT_GT(best, 1 - 1e-12);
}

}  // namespace
}  // namespace kinkbound
