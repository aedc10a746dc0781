#include "kinkbound/fit.hpp"

#include <gtest/gtest.h>

#include "base/random.hpp"
#include "kinkbound/data_floor.hpp"
#include "kinkbound/error.hpp"

namespace kinkbound {
namespace {

Dataset random_signs(Index rows, Index inputs, std::uint64_t seed) {
  Random random(seed);
  Dataset data{Matrix(rows, inputs), Matrix(rows, 1)};
  random.fill_normal(data.inputs);
  for (Index row = 0; row < rows; ++row) {
    data.labels(row, 0) = random.below(2) == 0 ? -1 : 1;
  }
  return data;
}

FitOptions fitting_options(Index width, std::optional<double> mse, Index steps = 600) {
  return {.width = width, .mse = mse, .steps = steps, .time_limit = 0, .run = {1, {}, {}}};
}

double recomputed_error(const Network& network, const Dataset& data) {
  const Matrix errors = evaluate(network, data.inputs) - data.labels;
  return errors.squaredNorm() / static_cast<double>(errors.size());
}

// Labels -1 and 1 at distance 5: an error of e^2 leaves a rise of 2 - 2e.
TEST(Fit, TwoPointsNeedTheSlopeBetweenThem) {
  for (const double scale : {1e-40, 1.0, 1e40}) {
    const Dataset data{Matrix{{1, 1}, {4, 5}} * scale, Matrix{{-1}, {1}}};
    const FitResult result = fit(data, fitting_options(3, 0.04));
    EXPECT_TRUE(result.target_met);
    EXPECT_NEAR(recomputed_error(result.network, data), 0.04, 1e-9);
    EXPECT_NEAR(result.constant.bracket.upper() * scale, 1.6 / 5, 1e-3);
  }
}

// Whatever the activation, the best function for these two rows is a line of slope 1.6 / 5.
TEST(Fit, EveryActivationReachesTheSlopeBetweenTwoPoints) {
  const Dataset data{Matrix{{1, 1}, {4, 5}}, Matrix{{-1}, {1}}};
  for (const char* name : {"tanh", "sigmoid", "gelu", "gelu_tanh", "silu", "softplus", "softsign",
                           "elu:3", "abs", "leaky_relu:-2", "relu6", "hardsigmoid", "identity",
                           "pwl:5:3,1:7", "pwl:-1,0,4:2,-1,0,1:3", "pwl::0:1"}) {
    for (const Penalty penalty : {Penalty::certified, Penalty::path_norm}) {
      FitOptions options = fitting_options(3, 0.04);
      options.activation = Activation::named(name);
      options.penalty = penalty;
      const FitResult result = fit(data, options);
      EXPECT_EQ(result.network.activation(2), options.activation);
      EXPECT_NEAR(recomputed_error(result.network, data), 0.04, 1e-9) << name;
      EXPECT_NEAR(result.constant.bracket.upper(), 1.6 / 5, 5e-3) << name;
    }
  }
}

// A line cannot fit this noise, and the limit is on the proved constant of the network as exported.
TEST(Fit, EveryBendFitsNoiseAndKeepsALimit) {
  const Dataset data = random_signs(48, 8, 2);
  const double with_relu = fit(data, fitting_options(24, 0.2)).constant.bracket.upper();
  for (const char* name : {"tanh", "gelu", "elu", "hardtanh", "pwl:5:3,1:7"}) {
    FitOptions options = fitting_options(24, std::nullopt);
    options.activation = Activation::named(name);
    options.lipschitz = 1.5 * with_relu;
    const FitResult result = fit(data, options);
    EXPECT_LE(result.constant.bracket.upper(), 1.5 * with_relu) << name;
    EXPECT_LE(recomputed_error(result.network, data), 0.2) << name;
  }
}

TEST(Fit, AnAbsoluteValueIsLearntWithSlopeOne) {
  Dataset data = random_signs(60, 3, 1);
  data.labels = data.inputs.col(0).cwiseAbs();
  const FitResult result = fit(data, fitting_options(4, 1e-5, 1500));
  EXPECT_TRUE(result.target_met);
  EXPECT_NEAR(result.constant.bracket.upper(), 1, 0.02);
}

TEST(Fit, NoiseIsFittedAboveTheDataFloorAndUnderThePathNorm) {
  const Dataset data = random_signs(48, 8, 2);
  FitOptions options = fitting_options(24, 0.2);
  const FitResult certified = fit(data, options);
  options.penalty = Penalty::path_norm;
  const FitResult by_paths = fit(data, options);
  EXPECT_LE(recomputed_error(certified.network, data), 0.2);
  EXPECT_LE(recomputed_error(by_paths.network, data), 0.2);
  EXPECT_GE(certified.constant.bracket.upper(), data_floor(data, {.mse = 0.2}).floor);
  EXPECT_LT(certified.constant.bracket.upper(), by_paths.constant.bracket.upper());
}

TEST(Fit, TheTwoTargetsMeetOnOneCurve) {
  const Dataset data = random_signs(48, 8, 3);
  const double constant = fit(data, fitting_options(24, 0.3)).constant.bracket.upper();
  FitOptions options = fitting_options(24, {});
  options.lipschitz = constant;
  const FitResult result = fit(data, options);
  EXPECT_TRUE(result.target_met);
  EXPECT_LE(result.constant.bracket.upper(), constant);
  EXPECT_NEAR(result.mse, 0.3, 0.02);
}

// A linear map shrunk by a factor t has the error (1 - t)^2 times the variance.
TEST(Fit, MinibatchesLearnSeveralOutputs) {
  Dataset data = random_signs(400, 2, 4);
  data.labels = data.inputs * Matrix{{0, 2, 0}, {2, 0, 0}};
  FitOptions options = fitting_options(2, {}, 800);
  options.lipschitz = 1;
  options.batch = 64;
  const FitResult result = fit(data, options);
  EXPECT_LE(result.constant.bracket.upper(), 1);
  EXPECT_NEAR(result.mse / result.label_variance, 0.25, 0.005);
}

TEST(Fit, ClassesBecomeOneLogitOrOneHotOutputs) {
  Dataset data{Matrix{{0, 0}, {0, 1}, {5, 0}, {5, 1}, {0, 5}, {1, 5}},
               Matrix{{2}, {2}, {0}, {0}, {1}, {1}},
               {"a", "b", "c"}};
  const FitResult three = fit(data, fitting_options(4, 0.02));
  EXPECT_EQ(three.correct, 6);
  EXPECT_GT(evaluate(three.network, data.inputs)(0, 2), 0.5);
  data = {data.inputs, Matrix{{7}, {7}, {3}, {3}, {3}, {3}}};
  FitOptions options = fitting_options(4, 0.1);
  options.task = LearningTask::classification;
  const FitResult two = fit(data, options);
  EXPECT_EQ(two.classes, (std::vector<std::string>{"3", "7"}));
  EXPECT_EQ(two.network.outputs(), 1);
  EXPECT_EQ(two.correct, 6);
}

TEST(Fit, AnImpossibleTargetKeepsTheBestNetwork) {
  const Dataset data{Matrix{{0}, {0}, {1}, {1}}, Matrix{{-1}, {1}, {2}, {4}}};
  const FitResult result = fit(data, fitting_options(2, 0.5));
  EXPECT_FALSE(result.target_met);
  EXPECT_NEAR(result.mse, 1, 1e-6);
}

TEST(Fit, LeastSquaresFinishWhatFewStepsLeave) {
  const Dataset data = random_signs(20, 5, 5);
  const FitResult result = fit(data, fitting_options(40, 1e-10, 20));
  EXPECT_TRUE(result.target_met);
  EXPECT_LE(recomputed_error(result.network, data), 1e-10);
}

TEST(Fit, AConstantServesWhereItIsEnough) {
  Dataset data = random_signs(10, 2, 6);
  EXPECT_EQ(fit(data, fitting_options(3, 1.5, 5)).constant.bracket.upper(), 0);
  data.labels.setConstant(3);
  EXPECT_TRUE(fit(data, fitting_options(0, 0, 5)).target_met);
}

TEST(Fit, AStopKeepsANetworkAndItsBracket) {
  const Dataset data = random_signs(48, 8, 7);
  FitOptions options = fitting_options(24, 0.2, 1'000'000'000);
  options.run.stop = [polls = 0]() mutable { return ++polls > 3; };
  const FitResult result = fit(data, options);
  EXPECT_TRUE(result.interrupted);
  EXPECT_LE(result.mse, result.label_variance);
  EXPECT_LE(result.constant.bracket.lower(), result.constant.bracket.upper());
}

TEST(Fit, ASeedRepeatsItsNetwork) {
  const Dataset data = random_signs(30, 4, 8);
  FitOptions options = fitting_options(6, 0.5, 50);
  const Matrix first = fit(data, options).network.hidden_weight;
  EXPECT_EQ(fit(data, options).network.hidden_weight, first);
  options.seed = 1;
  EXPECT_NE(fit(data, options).network.hidden_weight, first);
}

TEST(Fit, SenselessOptionsAreRefused) {
  const Dataset data = random_signs(10, 2, 9);
  EXPECT_THROW(fit(data, fitting_options(3, {})), InputError);
  EXPECT_THROW(fit(data, fitting_options(-1, 0.1)), InputError);
  EXPECT_THROW(fit(data, fitting_options(Index{1} << 40, 0.1)), InputError);
  EXPECT_THROW(fit(data, fitting_options(3, std::nan(""))), InputError);
  EXPECT_THROW(fit(data, {.width = 3, .mse = 0.1, .lipschitz = 1}), InputError);
}

}  // namespace
}  // namespace kinkbound
