// Values from a separate implementation of the derivation, and checks of its special functions.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <sstream>

#include "base/random.hpp"
#include "floor_support.hpp"
#include "paper/law/kink_entropy.hpp"
#include "paper/law/net_floor.hpp"
#include "paper/law/projection_floor.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {
namespace {

struct ReferenceRow {
  std::int64_t n, d, k;
  /// For each column, the floor rounded down to four digits and the test that proves it.
  const char* cells;
};

struct ReferenceColumn {
  InputLaw inputs;
  std::optional<double> noise;
  double mse;
};

constexpr ReferenceRow kReferenceRows[] = {
    {192, 24, 24, "0.6959 A1 0.1890 A1 0.7391 A1 0.2008 A1 0.5452 B1 0.06521 B1 0.1551 B1"},
    {10000, 100, 100, "2.521 A2 0.7190 A1 2.570 A2 0.7293 A1 2.141 B1 0.5884 B1 1.025 B1"},
    {10000, 1000, 20, "6.254 A2 1.812 A1 6.339 A2 1.835 A1 5.569 B1 1.530 B1 2.667 B1"},
    {60000, 784, 100, "6.374 A2 1.811 A1 6.407 A2 1.819 A1 5.561 B1 1.588 B1 2.733 B1"},
    {100000, 1000, 100, "8.282 A2 2.323 A1 8.315 A2 2.331 A1 7.011 B1 2.014 B1 3.460 B1"},
    {1000000, 1000, 1000, "7.288 A2 2.052 A1 7.303 A2 2.055 A1 6.350 B1 1.848 B1 3.162 B1"},
    {1000000, 10000, 100, "26.39 A2 7.371 A1 26.44 A2 7.383 A1 22.35 B1 6.508 B1 11.13 B1"},
    {100000, 100, 100, "11.64 A2 2.167 A2 11.88 A2 2.201 A2 5.635 B2 1.525 B2 2.330 B1"},
    {100000, 100, 65, "85.03 A3 2.726 A2 94.12 A3 2.769 A2 7.502 B2 2.030 B2 2.621 B1"},
    {1000000, 100, 100, "inf C inf C inf C inf C inf C inf C 5.218 B2"},
};

constexpr ReferenceColumn kReferenceColumns[] = {
    {InputLaw::sphere, {}, 0},     {InputLaw::sphere, {}, 0.5}, {InputLaw::gaussian, {}, 0},
    {InputLaw::gaussian, {}, 0.5}, {InputLaw::sphere, 1, 0},    {InputLaw::sphere, 1, 0.5},
    {InputLaw::sphere, 0.25, 0}};

ScalarLaw worked_example() {
  ScalarLaw law;
  law.n = 1e5;
  law.d = 1000;
  return law;
}

void expect_four_digits(double floor, const std::string& rounded_down) {
  const double expected = std::stod(rounded_down);
  EXPECT_GE(floor, expected);
  EXPECT_LT(floor, expected + std::pow(10, std::floor(std::log10(expected)) - 3));
}

// The table is of tests A1 to C. The law's floor may be larger, and then names another test.
TEST(FloorReference, Table) {
  for (const ReferenceRow& row : kReferenceRows) {
    std::istringstream cells(row.cells);
    for (const ReferenceColumn& column : kReferenceColumns) {
      std::string value;
      std::string test;
      cells >> value >> test;
      SCOPED_TRACE(value);
      FloorOptions options = support::kinked(row.n, row.d, row.k, column.mse);
      options.setting.inputs = column.inputs;
      options.setting.noise = column.noise;
      const FloorResult result = law_floor(options);
      const std::string best = result.proof.value_or(FloorProof()).test;
      ASSERT_EQ(result.fit_possible, value != "inf");
      ASSERT_EQ(result.floor.has_value(), result.fit_possible);
      if (!result.floor) {
        EXPECT_EQ(best, test);
        continue;
      }
      const FloorClaim claim({.n = static_cast<double>(row.n),
                              .d = static_cast<double>(row.d),
                              .inputs = column.inputs,
                              .noise = column.noise},
                             column.mse, 0);
      const ScalarFloor net =
          net_floor(claim, KinkEntropy::of_networks(claim, static_cast<double>(row.k)), {});
      expect_four_digits(net.floor, value);
      EXPECT_EQ(net.proof.value_or(FloorProof()).test, test);
      EXPECT_GE(*result.floor, net.floor);
      EXPECT_EQ(*result.floor == net.floor, best == test);
      EXPECT_TRUE(best == test || column.inputs == InputLaw::sphere);
    }
  }
}

TEST(FloorReference, GoodEvents) {
  ScalarLaw law = worked_example();
  const GoodEvents signs = good_events(law);
  EXPECT_NEAR(signs.omega, 0.0351743, 1e-7);
  EXPECT_EQ(signs.cap_points, 33);
  EXPECT_NEAR(signs.c0, 0.958972, 1e-6);
  EXPECT_NEAR(signs.gamma, 0.0183396, 1e-7);
  EXPECT_EQ(signs.class_size, 49469);
  EXPECT_NEAR(signs.label_spread, 0.999944, 1e-6);
  law.noise = 1;
  const GoodEvents noisy = good_events(law);
  EXPECT_NEAR(noisy.label_spread, 0.992180, 1e-6);
  EXPECT_NEAR(noisy.noise_energy, 0.980972, 1e-6);
  EXPECT_NEAR(noisy.shortfall, 0.0305097, 1e-7);
}

TEST(FloorReference, EntropyAndRates) {
  const FloorClaim claim(worked_example(), 0, 0);
  EXPECT_NEAR(KinkEntropy::of_networks(claim, 100)(9, 0.08), 685689.86, 0.01);
  EXPECT_NEAR(fit_exponent(claim, FitRate::a1, 9, 0.08), 521882.68, 0.01);
  EXPECT_NEAR(fit_exponent(claim, FitRate::a2, 9, 0.08), 579153.39, 0.1);
  EXPECT_NEAR(fit_exponent(claim, FitRate::a3, 9, 0.08), 65443.84, 0.01);
}

TEST(FloorReference, MeasuredKinksAndError) {
  const auto by_net = [](double share) {
    const FloorClaim claim(worked_example(), 0, std::log(share));
    return net_floor(claim, KinkEntropy::of_networks(claim, 100), {}).floor;
  };
  EXPECT_NEAR(by_net(1), 8.282075, 5e-6);
  EXPECT_NEAR(by_net(1e-4 / (101 * 102)), 8.281965, 5e-6);
  FloorOptions options = support::kinked(100000, 1000, 100);
  const double alone = support::floor_of(options);
  options.measured = true;
  EXPECT_LT(support::floor_of(options), alone);
  EXPECT_GT(support::floor_of(options), 0.999 * alone);
}

TEST(FloorReference, AnyActivation) {
  const ProjectionFloor three(worked_example(), 3, 1);
  EXPECT_NEAR(three.at(0.12, 0.007, 0.0003).floor, 156.037, 1e-3);
  EXPECT_EQ(three.at(0.12, 0.0007, 0.0003).floor, 0);
  // The reference came from a coarse search, which a finer one may beat by a little.
  for (const auto& [width, coarse] : {std::pair(1, 1770.0), {2, 183}, {3, 49.4}, {5, 7.98}}) {
    const double floor = support::floor_of(support::layered(100000, 1000, width, "tanh"));
    EXPECT_GE(floor, coarse);
    EXPECT_LE(floor, 1.1 * coarse);
  }
  EXPECT_EQ(ProjectionFloor(worked_example(), 11, 1).search().floor, 0);
}

TEST(FloorReference, NothingFitsWhereTheSampleFreeTheoremApplies) {
  for (const double d : {3, 10, 100, 1000}) {
    for (const double k : {1, 30, 1000}) {
      for (const double eps : {0.01, 0.1, 1.0}) {
        const double log_size = 1 + std::log((k + 1) * d * d * d * (2 + 1 / eps));
        const double n = 8 * (std::log(800) / (eps * eps) + (k + 1) * d * (1 / eps + d) * log_size);
        const FloorResult result =
            law_floor(support::kinked(std::llround(n), std::llround(d), std::llround(k), 1 - eps));
        EXPECT_FALSE(result.fit_possible) << d << ' ' << k << ' ' << eps;
      }
    }
  }
}

TEST(FloorTails, PairMomentMatchesQuadrature) {
  constexpr int kSteps = 20000;
  for (const double kappa : {0.05, 0.3, 4.0}) {
    for (const double lambda : {0.1, 3.0, 200.0}) {
      const double step = 1 / (kappa * kSteps);
      double moment = std::exp(-lambda) / 2 + std::erfc(1 / (kappa * std::numbers::sqrt2)) / 2;
      for (int i = 0; i < kSteps; ++i) {
        const double w = (i + 0.5) * step;
        moment += std::exp(-lambda * std::pow(1 - kappa * w, 2) - w * w / 2) * step /
                  std::sqrt(2 * std::numbers::pi);
      }
      EXPECT_NEAR(log_pair_moment(lambda, kappa), std::log(moment), 1e-6);
    }
  }
  // Far below the least double, the moment is still at least P(W > 1 / kappa).
  EXPECT_GT(log_pair_moment(1e10, 1e-3), -500008);
}

TEST(FloorTails, EscapeMatchesClosedForms) {
  EXPECT_NEAR(gaussian_escape_probability(1), std::erfc(std::numbers::sqrt2), 1e-10);
  for (const int dim : {2, 4, 24, 200}) {
    double term = std::exp(-2.0 * dim);
    double poisson = 0;
    for (int j = 0; j < dim / 2; ++j) {
      poisson += term;
      term *= 2.0 * dim / (j + 1);
    }
    EXPECT_GE(gaussian_escape_probability(dim), poisson);
    EXPECT_LE(gaussian_escape_probability(dim), poisson * (1 + 1e-8));
  }
}

TEST(FloorTails, SpectralBoundsCoverDrawnSamples) {
  constexpr int kRows = 120;
  constexpr int kDim = 12;
  Random random(3);
  std::vector<double> rows(kRows * kDim);
  // Points of the sphere, which is also a concentrated law with constant d / (d - 1).
  for (auto row = rows.begin(); row != rows.end(); row += kDim) {
    std::generate_n(row, kDim, [&] { return random.normal(); });
    const double length = std::sqrt(std::inner_product(row, row + kDim, row, 0.0));
    std::for_each_n(row, kDim, [&](double& value) { value /= length; });
  }
  std::vector<double> direction(kDim, 1);
  double top_eigenvalue = 1;
  for (int step = 0; step < 100; ++step) {
    std::vector<double> next(kDim);
    for (auto row = rows.begin(); row != rows.end(); row += kDim) {
      const double along = std::inner_product(row, row + kDim, direction.begin(), 0.0);
      for (int j = 0; j < kDim; ++j) {
        next[j] += row[j] * along / (kRows * top_eigenvalue);
      }
    }
    top_eigenvalue = std::sqrt(std::inner_product(next.begin(), next.end(), next.begin(), 0.0));
    direction = next;
  }
  ScalarLaw law;
  law.n = kRows;
  law.d = kDim;
  law.concentration = law.d / (law.d - 1);
  for (const InputLaw inputs : {InputLaw::sphere, InputLaw::concentrated}) {
    law.inputs = inputs;
    EXPECT_GT(spectral_bound(law, 0.001), std::sqrt(top_eigenvalue));
    EXPECT_LT(spectral_bound(law, 0.001), 2.2 * std::sqrt(top_eigenvalue));
  }
}

TEST(FloorTails, ClassSizeFailsNoMoreOftenThanItsShare) {
  for (const int n : {2, 9, 10, 31, 192, 1000}) {
    ScalarLaw law = worked_example();
    law.n = n;
    const double least = good_events(law).class_size;
    double term = std::ldexp(1, -n);
    double tail = 0;
    for (int j = 0; j < least; ++j) {
      tail += term;
      term *= (n - j) / (j + 1.0);
    }
    EXPECT_LE(2 * tail, 0.7 * law.delta) << n;
  }
}

}  // namespace
}  // namespace kinkbound::law
