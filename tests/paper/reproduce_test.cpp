#include "paper/reproduce/reproduce.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kinkbound/data_floor.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/sample.hpp"
#include "paper/reproduce/caps_bracket.hpp"
#include "paper/reproduce/correlation.hpp"
#include "paper/reproduce/measure.hpp"
#include "paper/reproduce/projection.hpp"
#include "report/reproduce.hpp"

namespace kinkbound::reproduction {
namespace {

Options reduced_options(std::vector<std::string> only) {
  return {.only = std::move(only), .reduced = true, .run = {.threads = 1, .stop{}, .progress{}}};
}

Experiment run_reduced(const std::string& name) {
  const Result result = reproduce(reduced_options({name}));
  // Rendering follows every key that a figure names.
  EXPECT_NE(report::reproduce_html(result).markup().find("<table"), std::string::npos);
  for (const Table& table : result.experiments.at(0).tables) {
    for (const auto& row : table.rows) {
      EXPECT_EQ(row.size(), table.columns.size());
    }
  }
  return result.experiments.at(0);
}

Interval proved(const Table& table, std::size_t row, const char* key = "constant") {
  return std::get<Interval>(table.at(row, key));
}

TEST(Reproduce, PlantedPairsCancelOrSetTheConstant) {
  const Experiment found = run_reduced("rigidity");
  const Table& table = found.tables[0];
  EXPECT_TRUE(found.agrees);
  EXPECT_EQ(table.number(1, "kinks"), 6);
  EXPECT_LT(proved(table, 1).upper, 100);
  EXPECT_EQ(table.number(2, "kinks"), 8);
  EXPECT_NEAR(table.number(2, "coefficient"), 1e4, 1e-6);
  EXPECT_NEAR(proved(table, 2).lower, 1e4, 20);
  const std::size_t absolute = table.rows.size() - 1;
  EXPECT_DOUBLE_EQ(table.number(absolute, "coefficient"), 2);
  EXPECT_DOUBLE_EQ(table.number(absolute, "ratio"), 1);
}

TEST(Reproduce, OneCapHasTheConstantOne) {
  const Experiment found = run_reduced("sphere-factor");
  EXPECT_TRUE(found.agrees);
  for (std::size_t i = 0; i < 5; ++i) {
    EXPECT_NEAR(found.tables[0].number(i, "sampled"), 0.99, 0.01);
    EXPECT_NEAR(proved(found.tables[0], i).lower, 1, 2e-3);
    EXPECT_NEAR(proved(found.tables[0], i).upper, 1, 2e-3);
  }
}

TEST(Reproduce, SamplesOfTheCircleMatchItsAngles) {
  const Experiment found = run_reduced("circle");
  const Table& table = found.tables[0];
  EXPECT_TRUE(found.agrees);
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    EXPECT_NEAR(table.number(i, "sampled_ratio") / table.number(i, "exact_angles_ratio"), 1, 0.01);
  }
}

TEST(Reproduce, TrainedNetworksLieAboveTheirFloors) {
  const Experiment found = run_reduced("law");
  const Table& recipe = found.tables[0];
  const Table& floors = found.tables[1];
  EXPECT_LT(recipe.number(0, "mse"), 0.45);
  EXPECT_LE(recipe.number(0, "sampled"), proved(recipe, 0).upper);
  EXPECT_DOUBLE_EQ(floors.number(0, "rate"), std::sqrt(8.0));
  EXPECT_LE(floors.number(0, "fit_mse"), 0.152);
  EXPECT_GT(floors.number(0, "data_floor"), 1);
  EXPECT_LT(floors.number(0, "data_floor"), proved(floors, 0, "fit_constant").lower);
  EXPECT_LT(floors.number(0, "law_floor"), proved(floors, 0, "fit_constant").lower);
}

TEST(Reproduce, OverlappingCapsDoubleTheSlope) {
  const Experiment found = run_reduced("caps");
  const Table& table = found.tables[0];
  const double root = std::sqrt(7.0);
  EXPECT_EQ(found.tables[1].number(0, "overlaps"), 0);
  EXPECT_NEAR(proved(table, 0).lower, root, 1e-2);
  EXPECT_NEAR(proved(table, 0).upper, root, 1e-9);
  EXPECT_NEAR(table.number(0, "sampled"), root, 0.02);
  EXPECT_GT(found.tables[1].number(1, "overlaps"), 0);
  EXPECT_NEAR(proved(table, 1).lower, 2 * root, 0.05);
  EXPECT_NEAR(proved(table, 1).upper, 2 * root, 1e-9);
  EXPECT_TRUE(found.agrees);
  EXPECT_EQ(found.caveat, "the premise fails at 1 of 2 sizes");
  EXPECT_NE(found.remarks.at(0).find("within the paper's bound"), std::string::npos);
  EXPECT_NE(found.remarks.at(1).find("At n = 30, L is proved to exceed"), std::string::npos);
}

TEST(Reproduce, TheTwoSidesOfTheLawCloseIn) {
  const Experiment found = run_reduced("both-sides");
  const Table& table = found.tables[0];
  EXPECT_TRUE(found.agrees);
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    EXPECT_LT(table.number(i, "law_floor"), proved(table, i, "trained").lower);
    EXPECT_LT(table.number(i, "law_floor"), proved(table, i, "matching").lower);
  }
  EXPECT_LT(table.number(1, "ratio"), table.number(0, "ratio"));
}

/// Three caps in R^4 whose centres all have this inner product.
Dataset three_caps(double inner, double last_label) {
  Dataset data{Matrix::Zero(3, 4), Matrix::Ones(3, 1)};
  for (Index i = 0; i < 3; ++i) {
    data.inputs(i, i) = std::sqrt(1 - inner);
    data.inputs(i, 3) = std::sqrt(inner);
  }
  data.labels(2, 0) = last_label;
  return data;
}

TEST(Reproduce, CapsBracketAgreesWithTheGeneralSearch) {
  for (const double inner : {0.1, 0.126, 0.2, 0.34, 0.35, 0.6}) {
    for (const double label : {-1.0, 1.0}) {
      const Dataset data = three_caps(inner, label);
      const Construction built = construct_caps(data);
      const Interval bracket = caps_bracket(data, built);
      CertifyOptions options;
      options.question.domain = built.domain;
      options.quick = true;
      const Bracket general = certify(built.network, options).bracket;
      EXPECT_LE(bracket.lower, general.upper());
      EXPECT_GE(bracket.upper, general.lower());
      EXPECT_EQ(std::isinf(bracket.upper), inner > 11.0 / 32);
      if (inner < 0.35) {
        EXPECT_NEAR(bracket.lower, label < 0 && inner > 0.125 ? 4 * std::sqrt(2 - 2 * inner) : 0,
                    1e-9);
      }
    }
  }
}

TEST(Reproduce, CoordinatesHaveTheirKnownOrliczNorms) {
  EXPECT_NEAR(orlicz_norm({4, 6, 4, 6}), 1 / std::sqrt(std::numbers::ln2), 1e-8);
  EXPECT_EQ(orlicz_norm({3, 3}), 0);
  const Table table = run_reduced("concentration").tables[0];
  // In R^3 a coordinate is uniform on [-1, 1], and E exp(x^2 / s^2) = sum s^(-2k) / (k! (2k + 1)).
  const double norm = table.number(0, "coordinate") / std::sqrt(3.0);
  double mean = 0;
  for (int k = 0; k < 20; ++k) {
    mean += std::pow(norm, -2 * k) / (std::tgamma(k + 1) * (2 * k + 1));
  }
  EXPECT_NEAR(mean, 2, 0.06);
  EXPECT_NEAR(table.number(2, "coordinate"), std::sqrt(8.0 / 3), 0.15);
}

TEST(Reproduce, HarmonicPartsInThreeDimensions) {
  const Table table = run_reduced("harmonics").tables[0];
  EXPECT_NEAR(table.number(0, "linear_share"), 1 / std::sqrt(1.5), 0.04);
  EXPECT_NEAR(table.number(0, "rest_share"), 0, 0.01);
  // |x_1| is uniform on [0, 1]: its variance is 1/12, and the limit is 1/6.
  EXPECT_NEAR(table.number(1, "mean"), 0.5, 0.02);
  EXPECT_NEAR(table.number(1, "linear_share"), 0, 0.04);
  EXPECT_NEAR(table.number(1, "rest_share"), 0.5, 0.03);
}

TEST(Reproduce, CorrelationClipsAndShifts) {
  const std::vector<Candidate> pair{{{-0.25, 0.25}, {-1, 1}}};
  EXPECT_NEAR(mean_correlation(pair, 2), 0.5, 1e-12);
  EXPECT_NEAR(mean_correlation(pair, 100), 1, 1e-12);
  EXPECT_NEAR(mean_correlation({{{0, 0, 0}, {-1, -1, 1}}}, 1), 1.0 / 3, 1e-12);
  EXPECT_NEAR(fitted_exponent({1, 4, 16}, {6, 3, 1.5}), -0.5, 1e-12);
}

TEST(Reproduce, CandidatesAreFlatAndBeatTheBestLinearMap) {
  const Options options = reduced_options({});
  ExperimentContext context(options, "search", 0);
  const Dataset data = ExperimentContext(options, "its data", 0).sphere_data(64, 6);
  const auto [values, labels] = search_candidates(64, 6, 8, 1, context).at(0);
  double linear = 0;
  double found = 0;
  for (Index i = 0; i < 64; ++i) {
    ASSERT_EQ(labels[i], data.labels(i, 0));
    found += labels[i] * values[i];
    for (Index j = 0; j < 64; ++j) {
      const double inner = row_product(data.inputs, i, data.inputs, j);
      EXPECT_LE(std::pow(values[i] - values[j], 2), 2 - 2 * inner + 1e-12);
      linear += labels[i] * labels[j] * inner;
    }
  }
  EXPECT_GT(found, std::sqrt(linear));
}

TEST(Reproduce, SearchesReportTheirRatesAndThresholds) {
  const Table complexity = run_reduced("complexity").tables[0];
  const double logarithm = std::log(std::numbers::e * 4 * 216 * 3);
  EXPECT_NEAR(complexity.number(0, "rate"),
              2 / std::sqrt(32.0) + std::sqrt(logarithm / 8) + 1.5 * logarithm, 1e-12);
  const Table sums = run_reduced("multiplier").tables[0];
  EXPECT_LT(sums.number(0, "share_eighth"), sums.number(0, "share_half"));
  EXPECT_EQ(sums.number(0, "share_half") > 1, sums.number(0, "first_excess") <= 0.5);
}

TEST(Reproduce, ForcedSlopeIsTheDataFloorOfTheFoldedPoints) {
  const Dataset data = sample({.samples = 150, .dim = 5, .seed = 3});
  Dataset folded{Matrix(150, 3), data.labels};
  for (Index i = 0; i < 150; ++i) {
    folded.inputs(i, 0) = data.inputs(i, 1);
    folded.inputs(i, 1) = data.inputs(i, 2);
    folded.inputs(i, 2) = std::hypot(data.inputs(i, 0), data.inputs(i, 3), data.inputs(i, 4));
  }
  EXPECT_NEAR(forced_slope(data, 1, 2) / data_floor(folded).floor, 1, 1e-6);
  const Experiment found = run_reduced("projection");
  EXPECT_TRUE(found.agrees);
  EXPECT_NEAR(found.tables[0].number(0, "rate_8_1"), std::sqrt(250.0), 1e-9);
}

TEST(Reproduce, StoppingKeepsWhatIsFinished) {
  Options options = reduced_options({"caps", "law", "sphere-factor"});
  bool training = false;
  options.run.progress = [&](const std::string& line) { training |= line.starts_with("law: "); };
  options.run.stop = [&] { return training; };
  const Result result = reproduce(options);
  ASSERT_EQ(result.experiments.size(), 1);
  EXPECT_EQ(result.experiments[0].name, "sphere-factor");
  EXPECT_EQ(result.unfinished, (std::vector<std::string>{"law", "caps"}));
  EXPECT_THROW(reproduce(reduced_options({"cap"})), InputError);
}

TEST(Reproduce, ReportsRoundBoundsOutwards) {
  const Table table{"<b>",
                    {{"a", "a", Kind::proved},
                     {"b", "b", Kind::data_floor},
                     {"c", "c", Kind::law_floor},
                     {"d", "d", Kind::estimate}},
                    {{Interval{1.99999, 2.00001}, 3.99999, 4.99999, 6.12389}}};
  const Result result{
      .experiments = {{.title = "t", .source = "s", .claim = "c", .tables = {table}}}};
  const std::string page = report::reproduce_html(result).markup();
  for (const char* figure : {"[1.9999, 2.0001]", "3.999", "4.999", "6.124"}) {
    EXPECT_NE(report::reproduce_text(result).find(figure), std::string::npos) << figure;
    EXPECT_NE(page.find(figure), std::string::npos) << figure;
  }
  EXPECT_EQ(page.find("<b>"), std::string::npos);
}

}  // namespace
}  // namespace kinkbound::reproduction
