#include "kinkbound/sample.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "kinkbound/error.hpp"

namespace kinkbound {
namespace {

bool starts_with_rows(const Matrix& whole, const Matrix& part) {
  return std::equal(part.data(), part.data() + part.size(), whole.data());
}

double column_moment(const Matrix& table, Index column, int power) {
  double sum = 0;
  for (Index row = 0; row < table.rows(); ++row) {
    sum += std::pow(table(row, column), power);
  }
  return sum / static_cast<double>(table.rows());
}

TEST(Sample, SphereRowsHaveUnitLengthAndUniformCoordinates) {
  // In dimension 3 each coordinate is uniform on [-1, 1]. Tolerances are 4 standard errors or more.
  const Dataset data = sample({.samples = 20000, .dim = 3, .seed = 1});
  double label_times_input = 0;
  for (Index row = 0; row < data.size(); ++row) {
    ASSERT_NEAR(data.inputs.row(row).norm(), 1, 1e-15);
    ASSERT_EQ(std::abs(data.labels(row, 0)), 1);
    label_times_input += data.labels(row, 0) * data.inputs(row, 2) / 20000;
  }
  for (Index column = 0; column < 3; ++column) {
    EXPECT_NEAR(column_moment(data.inputs, column, 1), 0, 0.02);
    EXPECT_NEAR(column_moment(data.inputs, column, 4), 0.2, 0.008);
  }
  EXPECT_NEAR(column_moment(data.labels, 0, 1), 0, 0.03);
  EXPECT_NEAR(label_times_input, 0, 0.02);
}

TEST(Sample, GaussianRowsHaveVarianceOneOverDim) {
  const Dataset data = sample({.samples = 20000, .dim = 5, .inputs = InputLaw::gaussian});
  for (Index column = 0; column < 5; ++column) {
    EXPECT_NEAR(column_moment(data.inputs, column, 1), 0, 0.013);
    EXPECT_NEAR(column_moment(data.inputs, column, 2), 0.2, 0.008);
    EXPECT_NEAR(column_moment(data.inputs, column, 4), 0.12, 0.012);
  }
}

TEST(Sample, RowsDependOnNeitherThreadsNorCount) {
  SampleOptions options{.samples = 4000, .dim = 101, .noise = 0.3, .seed = 7, .run = {1, {}, {}}};
  const Dataset whole = sample(options);
  for (const Index samples : {1, 2999, 4000}) {
    options.samples = samples;
    options.run.threads = 3;
    const Dataset part = sample(options);
    EXPECT_TRUE(starts_with_rows(whole.inputs, part.inputs));
    EXPECT_TRUE(starts_with_rows(whole.labels, part.labels));
  }
  options.seed = 8;
  EXPECT_FALSE(starts_with_rows(whole.inputs, sample(options).inputs));
}

TEST(Sample, LabelsAreTheClippedTeacherPlusOrMinusTheRootOfTheNoise) {
  Network teacher{Matrix(2, 2), Vector(2), Matrix(2, 2), Vector(2), Matrix(2, 2)};
  teacher.hidden_weight << 1, 2, -1, 0.5;
  teacher.hidden_bias << 0.1, -0.2;
  teacher.output_weight << 1, -1, 0.1, 0.2;
  teacher.output_bias << -0.5, 0;
  teacher.skip << 0.1, 0, 0, -0.3;
  const Dataset data = sample({.samples = 500, .dim = 2, .teacher = teacher, .noise = 0.09});
  const Matrix values = evaluate(teacher, data.inputs);
  double mean_noise = 0;
  for (Index i = 0; i < values.size(); ++i) {
    const double noise = data.labels.data()[i] - std::clamp(values.data()[i], -0.7, 0.7);
    ASSERT_LE(std::abs(data.labels.data()[i]), 1);
    ASSERT_NEAR(std::abs(noise), 0.3, 1e-14);
    mean_noise += noise / 1000;
  }
  EXPECT_NEAR(mean_noise, 0, 0.04);
  EXPECT_EQ(data.assumptions.size(), 1);
}

TEST(Sample, TheRandomTeacherGivesASignalThatIsRarelyClipped) {
  const Dataset data = sample({.samples = 4000, .dim = 50, .noise = 0.0});
  EXPECT_NEAR(std::sqrt(column_moment(data.labels, 0, 2)), 0.4, 0.1);
}

TEST(Sample, RefusesBadOptionsAndStopsWhenAsked) {
  EXPECT_THROW(sample({.samples = 0, .dim = 3}), InputError);
  EXPECT_THROW(sample({.samples = 3, .dim = 0}), InputError);
  EXPECT_THROW(sample({.samples = Index{1} << 62, .dim = 8}), InputError);
  EXPECT_THROW(sample({.samples = 3, .dim = 3, .inputs = InputLaw::concentrated}), InputError);
  EXPECT_THROW(sample({.samples = 3, .dim = 3, .noise = 1.01}), InputError);
  EXPECT_THROW(sample({.samples = 3, .dim = 3, .noise = std::nan("")}), InputError);
  EXPECT_THROW(sample({.samples = 3, .dim = 3, .run = {1, [] { return true; }, {}}}), Interrupted);
}

}  // namespace
}  // namespace kinkbound
