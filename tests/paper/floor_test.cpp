#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "base/random.hpp"
#include "floor_support.hpp"
#include "kinkbound/error.hpp"

namespace kinkbound {
namespace {

using support::floor_of;
using support::kinked;
using support::layered;

std::string failure_of(const FloorOptions& options) {
  const FloorResult result = law_floor(options);
  EXPECT_EQ(result.floor.has_value(), !result.failed_hypothesis && result.fit_possible);
  return result.failed_hypothesis ? result.failed_hypothesis->name : "";
}

std::int64_t log_uniform_count(Random& random, double least, double most) {
  return std::llround(least * std::pow(most / least, random.uniform()));
}

LawSetting random_law_setting(Random& random, double most_samples, double most_dim) {
  LawSetting setting;
  setting.samples = log_uniform_count(random, 2, most_samples);
  setting.dim = log_uniform_count(random, 40, most_dim);
  setting.inputs = static_cast<InputLaw>(random.below(3));
  if (random.below(2) == 0) {
    setting.noise = random.uniform();
  }
  setting.mse = random.below(2) == 0 ? 0 : random.uniform() * setting.noise.value_or(1);
  return setting;
}

TEST(Floor, KeepsGrowingPastTheRootOfTheDimension) {
  double previous = std::sqrt(100);
  for (const int samples : {100000, 120000, 140000, 160000, 180000}) {
    const double floor = floor_of(kinked(samples, 100, 100));
    EXPECT_GT(floor, previous);
    EXPECT_TRUE(std::isfinite(floor));
    previous = floor;
  }
}

TEST(Floor, FallsWithMoreKinksMoreErrorOrMoreConfidence) {
  Random random(1);
  for (int i = 0; i < 40; ++i) {
    FloorOptions options = kinked(0, 0, log_uniform_count(random, 1, 1e11));
    options.setting = random_law_setting(random, 1e12, 1e12);
    const double floor = floor_of(options);
    ASSERT_GE(floor, 0) << i;
    FloorOptions wider = options;
    wider.kinks = 2 * options.kinks.value_or(0);
    FloorOptions looser = options;
    looser.setting.mse = (options.setting.mse + options.setting.noise.value_or(1)) / 2;
    FloorOptions measured = options;
    measured.measured = true;
    for (const FloorOptions& weaker : {wider, looser, measured}) {
      EXPECT_LE(floor_of(weaker), floor * (1 + 1e-6)) << i;
    }
  }
}

TEST(Floor, WidthCountsEveryKinkOfEveryPosition) {
  const double expected = floor_of(kinked(100000, 1000, 120));
  EXPECT_EQ(floor_of(layered(100000, 1000, 120)), expected);
  EXPECT_EQ(floor_of(layered(100000, 1000, 60, "hardtanh")), expected);
  EXPECT_EQ(floor_of(layered(100000, 1000, 120, "pwl:0,1:0,1,1:0")), expected);
  FloorOptions convolution = layered(100000, 1000, 4, "relu6");
  convolution.positions = 15;
  EXPECT_EQ(floor_of(convolution), expected);
}

TEST(Floor, SimultaneousClaimsPayTheirShare) {
  const auto proof = [](const FloorOptions& options) {
    return law_floor(options).proof.value_or(FloorProof());
  };
  FloorOptions options = layered(10000, 100, 100);
  options.max_width = 500;
  EXPECT_NEAR(proof(options).penalty, std::log(500 / 0.001), 1e-9);
  options.max_width.reset();
  options.measured = true;
  EXPECT_NEAR(proof(options).penalty, std::log(101 * 102 * 1e4 / 0.001), 1e-9);
  for (const auto& [mse, rounded] : {std::pair(1e-30, 1e-4), {0.152, 0.152}, {0.15201, 0.1521}}) {
    options.setting.mse = mse;
    EXPECT_EQ(proof(options).mse, rounded);
  }
}

TEST(Floor, SeveralOutputs) {
  const auto alone = [](double noise, double mse) {
    FloorOptions options = kinked(100000, 1000, 100, mse);
    options.setting.noise = noise;
    options.setting.delta = 0.01 / 3;
    return floor_of(options);
  };
  FloorOptions options = kinked(100000, 1000, 100, 0.25);
  options.setting.outputs = 3;
  options.setting.noise = 0.5;
  EXPECT_EQ(floor_of(options), alone(0.5, 0.25));
  // Some output is 0.25 below its noise level, and it cannot be the last.
  options.setting.output_noise = {0.875, 0.5, 0.125};
  EXPECT_NEAR(floor_of(options), std::min(alone(0.875, 0.625), alone(0.5, 0.25)), 1e-6);
  options.setting.output_mse = {0.8, 0.1, 0.5};
  EXPECT_EQ(floor_of(options), alone(0.5, 0.1));
  options.setting.output_noise.clear();
  EXPECT_EQ(floor_of(options), alone(0.5, 0.1));
}

TEST(Floor, ConcentrationAloneProvesLessAndScalesAsTheInputs) {
  FloorOptions options = kinked(100000, 1000, 100);
  options.setting.inputs = InputLaw::gaussian;
  const double gaussian = floor_of(options);
  options.setting.inputs = InputLaw::concentrated;
  const double unit = floor_of(options);
  EXPECT_LT(unit, gaussian);
  EXPECT_GT(unit, 0.9 * gaussian);
  options.setting.concentration = 0.25;
  EXPECT_NEAR(floor_of(options) / unit, 2, 0.01);
}

TEST(Floor, NamesTheHypothesisThatFails) {
  EXPECT_EQ(failure_of(kinked(1, 10, 1)), "samples");
  EXPECT_EQ(failure_of(kinked(1000, 2, 1)), "dimension");
  EXPECT_EQ(failure_of(kinked(1000, 3, 1)), "");
  EXPECT_EQ(failure_of(kinked(1000, 10, 1, 1)), "below_noise");
  FloorOptions gaussian = kinked(1000, 5, 1);
  gaussian.setting.inputs = InputLaw::gaussian;
  EXPECT_EQ(failure_of(gaussian), "localisation");

  EXPECT_EQ(failure_of(layered(1000, 50, 49, "tanh")), "small_width");
  FloorOptions smooth = layered(1000, 50, 48, "tanh");
  EXPECT_EQ(failure_of(smooth), "");
  smooth.setting.mse = 1e-9;
  EXPECT_EQ(failure_of(smooth), "exact_fit");
  smooth.setting.noise = 1;
  EXPECT_EQ(failure_of(smooth), "sign_labels");
  smooth.setting.inputs = InputLaw::gaussian;
  EXPECT_EQ(failure_of(smooth), "sphere_inputs");
}

TEST(Floor, RefusesOptionsOutOfRange) {
  const std::function<void(FloorOptions&)> faults[] = {
      [](FloorOptions& o) { o.setting.mse = NAN; },
      [](FloorOptions& o) { o.setting.delta = NAN; },
      [](FloorOptions& o) { o.setting.noise = 1.5; },
      [](FloorOptions& o) { o.setting.dim = 0; },
      [](FloorOptions& o) {
        o.setting.output_mse = {0, 0};
      },
      [](FloorOptions& o) { o.kinks = 3; },
      [](FloorOptions& o) { o.width.reset(); },
      [](FloorOptions& o) { o.positions = 1'000'000'000'000; },
      [](FloorOptions& o) { o.max_width = 9; }};
  for (const auto& fault : faults) {
    FloorOptions options = layered(1000, 100, 10);
    fault(options);
    EXPECT_THROW(law_floor(options), InputError);
  }
}

TEST(Plan, IsTheLeastWidthThatTheFloorAllows) {
  constexpr const char* kActivations[] = {"relu", "hardtanh", "tanh"};
  Random random(2);
  int ruled_out = 0;
  for (int i = 0; i < 45; ++i) {
    PlanOptions options;
    options.setting = random_law_setting(random, 1e8, 1e4);
    options.lipschitz = 0.2 * std::pow(100, random.uniform());
    options.activation = Activation::named(kActivations[i % 3]);
    if (!options.activation.is_piecewise_linear()) {
      options.setting = kinked(options.setting.samples, options.setting.dim, 0).setting;
    }
    const PlanResult result = plan(options);
    if (result.any_function) {
      FloorOptions widest = layered(0, 0, 1'000'000'000'000);
      widest.setting = options.setting;
      EXPECT_EQ(floor_of(widest), result.any_function) << i;
      EXPECT_GE(result.any_function, options.lipschitz) << i;
      EXPECT_FALSE(result.width);
      continue;
    }
    const std::int64_t width = result.width.value_or(-1);
    ASSERT_GE(width, 0) << i;
    FloorOptions check = layered(0, 0, width, kActivations[i % 3]);
    check.setting = options.setting;
    EXPECT_LT(floor_of(check), options.lipschitz) << i;
    EXPECT_EQ(floor_of(check), result.at_width.floor.value_or(-1)) << i;
    EXPECT_EQ(result.narrower.has_value(), width > 0);
    if (width > 0) {
      ++ruled_out;
      for (const std::int64_t narrower : {width - 1, random.below(width)}) {
        check.width = narrower;
        EXPECT_GE(floor_of(check), options.lipschitz) << i;
      }
    }
  }
  EXPECT_GT(ruled_out, 10);
}

}  // namespace
}  // namespace kinkbound
