#include "kinkbound/construct.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kinkbound/certify.hpp"
#include "kinkbound/error.hpp"
#include "kinkbound/sample.hpp"

namespace kinkbound {
namespace {

using SeparationVerdict = Separation::Verdict;

CertifyResult certified_construction(const Construction& built) {
  CertifyOptions options;
  options.question.domain = built.domain;
  options.time_limit = 0.3;
  options.run.threads = 1;
  return certify(built.network, options);
}

Construction opposite_caps(double inner_product) {
  Dataset data{Matrix(2, 3), Matrix(2, 1)};
  data.inputs << 1, 0, 0, inner_product, std::sqrt(1 - inner_product * inner_product), 0;
  data.labels << 1, -1;
  return construct_caps(data);
}

Separation separation_in(const Construction& built) {
  EXPECT_TRUE(built.separation);
  return built.separation.value_or(Separation());
}

/// The steepest chord between 400 points of the arc from -reach to reach.
double steepest_chord(const Network& network, double reach) {
  constexpr Index kPoints = 400;
  const double step = 2 * reach / (kPoints - 1);
  Matrix points(kPoints, 2);
  for (Index i = 0; i < kPoints; ++i) {
    points(i, 0) = std::cos(static_cast<double>(i) * step - reach);
    points(i, 1) = std::sin(static_cast<double>(i) * step - reach);
  }
  const Matrix values = evaluate(network, points);
  double most = 0;
  for (Index i = 0; i < kPoints; ++i) {
    for (Index j = 0; j < i; ++j) {
      const double chord = 2 * std::sin(static_cast<double>(i - j) * step / 2);
      most = std::max(most, std::abs(values(i, 0) - values(j, 0)) / chord);
    }
  }
  return most;
}

TEST(ConstructCaps, DisjointCapsHaveTheConstantRootSeven) {
  for (const double inner_product : {-0.9, 0.0, 0.125 - 1e-12}) {
    const Construction built = opposite_caps(inner_product);
    EXPECT_EQ(separation_in(built).verdict,
              inner_product < 0 ? SeparationVerdict::fails : SeparationVerdict::holds);
    const double upper = built.upper.value_or(0);
    EXPECT_NEAR(upper, std::sqrt(7.0), 1e-12);
    const double lower = certified_construction(built).bracket.lower();
    EXPECT_LE(lower, upper);
    EXPECT_GT(lower, 0.99 * upper);
  }
}

TEST(ConstructCaps, TheBoundHoldsForLongChordsAndRowsOffTheSphere) {
  Dataset data{Matrix(2, 2), Matrix(2, 1)};
  data.inputs << std::cos(0.724), std::sin(0.724), std::cos(0.724), -std::sin(0.724);
  data.inputs *= 1 + 9e-6;
  data.labels << 3, -3;
  const Construction built = construct_caps(data);
  EXPECT_LE(steepest_chord(built.network, 3), built.upper.value_or(0));
  EXPECT_LE(certified_construction(built).bracket.lower(), built.upper.value_or(0));
  EXPECT_GT(built.upper.value_or(0), 3 * std::sqrt(7.0) * (1 + 2e-5));
}

TEST(ConstructCaps, OverlapDoublesTheConstantAndGivesNoBound) {
  const Construction built = opposite_caps(0.14);
  EXPECT_EQ(separation_in(built).verdict, SeparationVerdict::fails);
  EXPECT_EQ(separation_in(built).overlaps, 1);
  EXPECT_FALSE(built.upper);
  EXPECT_NEAR(built.slope.value_or(0), std::sqrt(32 * (1 - 0.14)), 1e-12);
  EXPECT_NEAR(certified_construction(built).bracket.lower(), built.slope.value_or(0), 0.02);
}

TEST(ConstructCaps, ATieClaimsNothing) {
  const Construction built = opposite_caps(0.125);
  EXPECT_EQ(separation_in(built).verdict, SeparationVerdict::undecided);
  EXPECT_FALSE(built.upper);
}

TEST(ConstructCaps, TiledScanAgreesWithAllPairs) {
  const Dataset data = sample({.samples = 700, .dim = 12, .seed = 2});
  const Construction built = construct_caps(data);
  const Matrix values = evaluate(built.network, data.inputs);
  double largest = 0;
  double error = 0;
  Index overlaps = 0;
  for (Index i = 0; i < data.size(); ++i) {
    error = std::max(error, std::abs(values(i, 0) - data.labels(i, 0)));
    for (Index j = 0; j < i; ++j) {
      const double inner = data.inputs.row(i).dot(data.inputs.row(j));
      largest = std::max(largest, std::abs(inner));
      overlaps += inner > 0.125 ? 1 : 0;
    }
  }
  const Separation found = separation_in(built);
  EXPECT_EQ(found.overlaps, overlaps);
  EXPECT_NEAR(std::abs(data.inputs.row(found.first).dot(data.inputs.row(found.second))), largest,
              1e-14);
  EXPECT_NEAR(found.max_error, error, 1e-12);
}

TEST(ConstructCircle, ThePapersInstanceHasItsRatio) {
  const Construction built = construct_circle();
  EXPECT_NEAR(built.coefficient / built.slope.value_or(0), 4.99, 0.005);
  EXPECT_NEAR(steepest_chord(built.network, 0.11), built.slope.value_or(0), 2e-3);
}

TEST(ConstructCircle, ReachesAnyRatioWithEqualJumps) {
  for (const double ratio : {1.0, 3.0, 100.0, 1e5, 1e9}) {
    const Construction built = construct_circle({.jump = 7, .ratio = ratio});
    EXPECT_LE(built.slope.value_or(7), 7 / ratio);
    EXPECT_LE(steepest_chord(built.network, 0.6), 7 / ratio);
    for (Index unit = 0; unit < 4; ++unit) {
      const double bias = built.network.hidden_bias[unit];
      EXPECT_NEAR(std::abs(built.network.output_weight(0, unit)) * std::sqrt(1 - bias * bias), 7,
                  1e-11);
    }
  }
}

TEST(ConstructPlanted, CancellingPairsVanishAndParallelOnesAreSteep) {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const Construction flat = construct_planted({.near_parallel = 0, .seed = seed});
    const CertifyResult merged = certified_construction(flat);
    EXPECT_EQ(merged.kinks, 10);
    EXPECT_LE(merged.bracket.lower(), flat.upper.value_or(0));
    EXPECT_LE(flat.coefficient, 2 * merged.bracket.upper());
    EXPECT_LT(merged.bracket.upper(), 20);

    const Construction steep = construct_planted({.seed = seed});
    const CertifyResult kept = certified_construction(steep);
    EXPECT_EQ(kept.kinks, 12);
    EXPECT_LE(kept.bracket.lower(), steep.upper.value_or(0));
    EXPECT_LE(steep.slope.value_or(0), kept.bracket.upper());
    EXPECT_NEAR(steep.slope.value_or(0), 1e4, 20);
    EXPECT_NEAR(kept.bracket.lower(), 1e4, 20);
  }
}

TEST(ConstructFiniteDifference, TheConstantTendsToTheLargestCurvature) {
  const double gelu = std::sqrt(2 / std::numbers::pi);
  for (const auto& [name, curvature] : {std::pair{"tanh", 4 / std::sqrt(27.0)},
                                        {"sigmoid", 1 / std::sqrt(108.0)},
                                        {"gelu", gelu},
                                        {"gelu_tanh", gelu},
                                        {"silu", 0.5},
                                        {"softplus", 0.25},
                                        {"elu", 1.0}}) {
    const Construction built = construct_finite_difference(
        {.dim = 3, .activation = Activation::named(name), .step = 1e-6});
    EXPECT_NEAR(built.slope.value_or(0), curvature, 1e-6) << name;
    EXPECT_GE(built.upper.value_or(curvature), curvature) << name;
    EXPECT_LE(built.upper.value_or(curvature), curvature + 1e-7) << name;
  }
}

TEST(ConstructFiniteDifference, CertifyAgrees) {
  const Construction built = construct_finite_difference({.dim = 4, .step = 0.01});
  const Bracket bracket = certified_construction(built).bracket;
  EXPECT_LE(bracket.lower(), built.upper.value_or(0));
  EXPECT_NEAR(bracket.lower(), built.slope.value_or(0), 0.01);
}

TEST(Construct, RefusesWhatItCannotBuild) {
  EXPECT_THROW(construct_caps(sample({.samples = 3, .dim = 4, .inputs = InputLaw::gaussian})),
               InputError);
  EXPECT_THROW(construct_circle({.jump = 0}), InputError);
  EXPECT_THROW(construct_circle({.ratio = 1e10}), InputError);
  EXPECT_THROW(construct_planted({.width = Index{1} << 62}), InputError);
  EXPECT_THROW(construct_planted({.cancelling = 0, .near_parallel = 0}), InputError);
  EXPECT_THROW(construct_planted({.spacing = 0}), InputError);
  EXPECT_THROW(construct_finite_difference({.activation = Activation::elu(2)}), InputError);
  EXPECT_THROW(construct_finite_difference({.step = 0}), InputError);
}

}  // namespace
}  // namespace kinkbound
