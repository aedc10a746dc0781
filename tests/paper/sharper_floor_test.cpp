// Tests F, F1, F2, P, U and D, against the derivation's own figures and formulas in 256 bits.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <vector>

#include "base/random.hpp"
#include "floor_support.hpp"
#include "kinkbound/error.hpp"
#include "paper/law/frame_floor.hpp"
#include "paper/law/pair_floor.hpp"
#include "paper/law/unit_floor.hpp"
#include "proof/arithmetic/big_float.hpp"

namespace kinkbound::law {
namespace {

class Precise {
 public:
  Precise(double value = 0) { mpfr_set_d(*number_, value, MPFR_RNDN); }  // NOLINT: implicit
  [[nodiscard]] double rounded() const { return mpfr_get_d(*number_, MPFR_RNDN); }

  template <typename Function, typename... Arguments>
  static Precise of(Function function, const Arguments&... arguments) {
    Precise result;
    function(*result.number_, *arguments.number_..., MPFR_RNDN);
    return result;
  }
  friend Precise operator+(const Precise& a, const Precise& b) { return of(mpfr_add, a, b); }
  friend Precise operator-(const Precise& a, const Precise& b) { return of(mpfr_sub, a, b); }
  friend Precise operator*(const Precise& a, const Precise& b) { return of(mpfr_mul, a, b); }
  friend Precise operator/(const Precise& a, const Precise& b) { return of(mpfr_div, a, b); }

 private:
  std::shared_ptr<proof::BigFloat> number_ = std::make_shared<proof::BigFloat>(256);
};

Precise ln(const Precise& x) { return Precise::of(mpfr_log, x); }
Precise root(const Precise& x) { return Precise::of(mpfr_sqrt, x); }
Precise power(const Precise& x, const Precise& y) { return Precise::of(mpfr_pow, x, y); }

/// The frame tests as docs/theory/explicit-floor.md writes them, for a share of 1 and k other
/// than 1.
struct PreciseFrames {
  static constexpr int kLevels = 200;
  ScalarLaw law;
  Precise k;
  Precise lipschitz;
  Precise mesh;
  GoodEvents events = good_events(law);

  static Precise level(int j) { return 1 - power(2, -j / 4.0); }

  [[nodiscard]] Precise profile_entropy() const {
    const Precise xi = 2 * mesh / ((k + 1) * (k + 4));
    const Precise v = lipschitz * (1 + k / events.c0);
    return k * ln(4) + k * (k + 1) / 2 * ln(1 + 8 * lipschitz * events.gamma / ((k + 1) * xi)) +
           k * ln(4 * lipschitz / xi + k) - Precise::of(mpfr_lngamma, k + 1) +
           (k + 1) * ln(1 + 2 * v * events.omega / ((k + 1) * xi)) + ln(1 + (4 + 8 * v) / xi);
  }

  [[nodiscard]] Precise frame_entropy(int j) const {
    const Precise p = k + 1;
    const Precise s = level(j);
    return 0 - p * (law.d - p) / 2 * ln(1 - s * s) -
           p * (p - 1) / 4 * ln(1 - power(s, (p - 2) / (law.d - 2)));
  }

  [[nodiscard]] Precise deviation(FrameTest::Kind kind, const Precise& nats) const {
    const Precise u = nats / law.n;
    if (kind == FrameTest::Kind::f) {
      return 2 * nats;
    }
    return kind == FrameTest::Kind::f1
               ? law.n * (1 + 2 * root(u) + 2 * u)
               : law.n * power(u + ln(1 + 2 * u) / 2, 2) * (1 + 1 / (2 * u));
  }

  /// The minorant is found by gift wrapping, and C is summed over its corners.
  [[nodiscard]] double chain_cost(FrameTest::Kind kind) const {
    const Precise shared = profile_entropy() + ln(kLevels / Precise(events.delta_net));
    std::vector<Precise> s(1);
    std::vector<Precise> height(1);
    for (int j = 1; j <= kLevels; ++j) {
      s.push_back(level(j));
      height.push_back(deviation(kind, shared + frame_entropy(j)) / s.back());
    }
    Precise cost;
    for (int from = 0, to = 0; from < kLevels; from = to) {
      const auto slope = [&](int j) { return (height[j] - height[from]) / (s[j] - s[from]); };
      to = from + 1;
      for (int j = from + 2; j <= kLevels; ++j) {
        to = slope(j).rounded() < slope(to).rounded() ? j : to;
      }
      cost = cost + root((height[to] - height[from]) * (s[to] - s[from]));
    }
    return cost.rounded();
  }
};

ScalarLaw sphere_law(double n, double d, std::optional<double> noise = {}) {
  return {.n = n, .d = d, .noise = noise};
}

constexpr std::array kFrameKinds{FrameTest::Kind::f, FrameTest::Kind::f1, FrameTest::Kind::f2};

TEST(FrameFloor, TheTestPointInHighPrecision) {
  const PreciseFrames precise{sphere_law(1e5, 1000), 100, 14, 0.01};
  const FloorClaim claim(precise.law, 0, 0);
  EXPECT_NEAR(precise.profile_entropy().rounded(), 49695.487, 1e-3);
  EXPECT_NEAR(precise.frame_entropy(1).rounded(), 5687.915, 1e-3);
  EXPECT_NEAR(precise.frame_entropy(4).rounded(), 19906.728, 1e-3);
  EXPECT_NEAR(KinkEntropy::of_profiles(claim, 100)(14, 0.01), precise.profile_entropy().rounded(),
              1e-8);
  constexpr std::array kCosts{706.2292, 983.9911, 1117.7469};
  for (size_t i = 0; i < kCosts.size(); ++i) {
    const double cost = precise.chain_cost(kFrameKinds[i]);
    EXPECT_NEAR(cost, kCosts[i], 1e-4);
    EXPECT_NEAR(FrameTest(claim, 100, kFrameKinds[i]).chain_cost(14, 0.01), cost, 1e-10);
  }
}

TEST(FrameFloor, RoundingStaysFarInsideTheMarginAtExtremeSizes) {
  for (const auto& [n, d, k] :
       {std::array{1e12, 1e12, 2.0}, {1e12, 1e12, 1e12 - 2}, {1e12, 4, 2}, {10, 1e12, 1e6}}) {
    const PreciseFrames precise{sphere_law(n, d), k, 3, 1e-4};
    for (const FrameTest::Kind kind : kFrameKinds) {
      const double cost = FrameTest(FloorClaim(precise.law, 0, 0), k, kind).chain_cost(3, 1e-4);
      EXPECT_NEAR(cost / precise.chain_cost(kind), 1, 1e-12) << n << ' ' << d << ' ' << k;
    }
  }
}

TEST(FrameFloor, TheLargestTestIsNamed) {
  struct Row {
    std::int64_t n, d, k;
    double mse;
    std::optional<double> noise;
    double floor;
    const char* test;
  };
  for (const Row& row : {Row{60000, 784, 100, 0, {}, 10.53, "F"},
                         {1000000, 10000, 100, 0, {}, 52.00, "F"},
                         {4096, 1024, 16, 0.5, {}, 2.32, "F"},
                         {2048, 512, 1, 0.5, {}, 3.99, "F"},
                         {10000, 100, 10, 0, {}, 13.27, "A2"},
                         {192, 24, 384, 0.128, {}, 0.843, "P"},
                         {128, 128, 16, 0.5, {}, 0.363, "P"},
                         {60000, 784, 100, 0, 0.5, 5.52, "F1"},
                         {1000000, 10000, 100, 0, 0.1, 10.89, "F1"},
                         {1000000, 1000, 20, 0.4, 0.5, 4.65, "F2"}}) {
    FloorOptions options = support::kinked(row.n, row.d, row.k, row.mse);
    options.setting.noise = row.noise;
    const FloorResult result = law_floor(options);
    const FloorProof proof = result.proof.value_or(FloorProof());
    EXPECT_GE(result.floor, row.floor);
    EXPECT_LT(result.floor, row.floor + (row.floor < 1 ? 0.001 : 0.01));
    EXPECT_EQ(proof.test, row.test);
    EXPECT_GE(proof.entropy, 0);
    EXPECT_GE(proof.exponent, proof.entropy + proof.penalty);
  }
}

TEST(FrameFloor, AppliesOnlyOnTheSphereAndWhileTheFrameLeavesRoom) {
  const auto applies = [](double d, double kinks) {
    return !FrameTest::kinds_for(sphere_law(1000, d), kinks).empty();
  };
  EXPECT_TRUE(applies(3, 0) && applies(4, 1) && applies(4, 2) && applies(50, 48));
  EXPECT_FALSE(applies(3, 1) || applies(3, 2) || applies(50, 49));
  ScalarLaw law = sphere_law(1000, 100);
  law.inputs = InputLaw::gaussian;
  EXPECT_TRUE(FrameTest::kinds_for(law, 2).empty());
}

TEST(FrameFloor, HasNoLogarithm) {
  for (const std::int64_t n : {1'000'000LL, 1'000'000'000LL}) {
    const double rate = std::sqrt(static_cast<double>(n) / 10);
    EXPECT_NEAR(support::floor_of(support::kinked(n, 1'000'000'000, 9)) / rate, 0.544, 0.003);
  }
}

TEST(PairFloor, IsUnderTheSteepestPairOfDrawnRows) {
  Random random(5);
  for (const auto& [n, d] : {std::pair(30, 3), {30, 2000}, {200, 24}}) {
    std::vector<std::vector<double>> rows(n, std::vector<double>(d));
    std::vector<bool> positive(n);
    double closest = -1;
    for (int i = 0; i < n; ++i) {
      std::ranges::generate(rows[i], [&] { return random.normal(); });
      positive[i] = random.below(2) == 0;
      const auto dot = [&](int a, int b) {
        return std::inner_product(rows[a].begin(), rows[a].end(), rows[b].begin(), 0.0);
      };
      for (int j = 0; j < i; ++j) {
        const double cosine = dot(i, j) / std::sqrt(dot(i, i) * dot(j, j));
        closest = positive[i] == positive[j] ? closest : std::max(closest, cosine);
      }
    }
    // Some function has exactly the slope of the steepest pair, by McShane's extension.
    const double floor = pair_floor(sphere_law(n, d), 0).floor;
    EXPECT_LT(floor, 2 / std::sqrt(2 - 2 * closest));
    EXPECT_GT(floor, 0.5);
  }
  EXPECT_NEAR(pair_floor(sphere_law(60000, 784), 0).floor, 1.413, 1e-3);
  EXPECT_EQ(pair_floor(sphere_law(60000, 784, 1), 0).floor, 0);
}

TEST(PairFloor, StandsInWhereOnlyTheNetworkIsNotCovered) {
  FloorOptions options = support::layered(1000, 50, 5, "tanh");
  options.setting.mse = 0.25;
  EXPECT_EQ(law_floor(options).any_function, pair_floor(sphere_law(1000, 50), 0.25).floor);
  // Other claims of these families rest on the projection test's own events.
  options.measured = true;
  EXPECT_FALSE(law_floor(options).any_function);
}

TEST(UnitFloor, MatchesTheDerivationsTable) {
  for (const auto& [n, d, q, mse, floor] : {std::array{192.0, 24.0, 24.0, 0.152, 0.795},
                                            {60000, 784, 101, 0, 21.2},
                                            {1e4, 100, 100, 0.15, 4.46},
                                            {4096, 1024, 17, 0.5, 3.79}}) {
    const double found = unit_floor(sphere_law(n, d), q, mse, 0);
    EXPECT_GE(found, floor);
    EXPECT_LT(found, 1.005 * floor);
    EXPECT_LT(unit_floor(sphere_law(n, d), q, mse, 1e-3), found);
  }
  EXPECT_EQ(unit_floor(sphere_law(4, 100), 1, 0, 0), 0);
}

FloorOptions deep_options(const std::vector<std::int64_t>& widths, double norm,
                          const char* activation = "relu") {
  FloorOptions options = support::kinked(60000, 784, 0);
  options.kinks.reset();
  for (const std::int64_t width : widths) {
    options.hidden.push_back({width, Activation::named(activation)});
  }
  options.norms.assign(widths.size() + 1, norm);
  return options;
}

TEST(DeepFloor, MatchesTheDerivationsTable) {
  for (const auto& [options, floor] : {std::pair(deep_options({100}, 4), 6.52),
                                       {deep_options({100}, 100), 4.59},
                                       {deep_options({100, 100}, 4), 5.40},
                                       {deep_options({100, 100}, 100), 3.68},
                                       {deep_options({256, 256, 256}, 4), 2.45},
                                       {deep_options({256, 256, 256}, 100), 1.66}}) {
    EXPECT_NEAR(support::floor_of(options), floor + 0.005, 0.005);
    EXPECT_EQ(law_floor(options).proof.value_or(FloorProof()).test, "D");
  }
}

TEST(DeepFloor, TooFewParametersFitNothing) {
  EXPECT_FALSE(law_floor(deep_options({1, 1}, 4)).fit_possible);
  EXPECT_TRUE(law_floor(deep_options({20, 20}, 4)).fit_possible);
}

TEST(DeepFloor, ProductsOfNormsDoNotOverflow) {
  FloorOptions options = deep_options(std::vector<std::int64_t>(1000, 1), 1e100);
  options.setting.inputs = InputLaw::gaussian;
  EXPECT_GT(support::floor_of(options), 0.01);
  EXPECT_LT(support::floor_of(options), 1);
}

TEST(DeepFloor, MeasuredLayersPayTheirShares) {
  FloorOptions options = deep_options({100, 50}, 1);
  options.norms = {0.3, 4, 4.001};
  options.measured = true;
  const FloorResult measured = law_floor(options);
  // What two layers leave, the error, the depth, two names, the widths, and octaves 0, 2 and 3.
  const double choices = 1e12 * 1e4 * 4 * 0x1p80 * (100 * 101) * (50 * 51) * (2 * 12 * 20);
  EXPECT_NEAR(measured.proof.value_or(FloorProof()).penalty, std::log(choices / 0.001), 1e-9);
  options.norms = {1, 4, 8};
  EXPECT_EQ(support::floor_of(options), measured.floor);
}

TEST(DeepFloor, CoversOnlyContractionsThatFixZero) {
  for (const char* name : {"tanh", "elu", "relu6", "hardtanh", "abs", "leaky_relu:-1", "identity",
                           "pwl:1:0.5,0:0.5", "pwl:-2,-1:0,1,0.5:-1.5"}) {
    EXPECT_GT(support::floor_of(deep_options({9, 9}, 4, name)), 2) << name;
  }
  for (const char* name : {"sigmoid", "softplus", "gelu", "gelu_tanh", "silu", "elu:1.5",
                           "hardsigmoid", "leaky_relu:2", "pwl:0:0,1:1e-300", "pwl:1:1,0:0"}) {
    FloorOptions options = deep_options({9, 9}, 4);
    options.hidden[1].activation = Activation::named(name);
    const FloorResult result = law_floor(options);
    EXPECT_EQ(result.failed_hypothesis.value_or(FailedHypothesis()).name, "activation") << name;
    EXPECT_FALSE(result.floor || result.proof) << name;
  }
}

TEST(DeepFloor, RefusesLayersOutOfRange) {
  std::vector<FloorOptions> faulty(5, deep_options({9, 9}, 4));
  faulty[0].norms.pop_back();
  faulty[1].norms[0] = NAN;
  faulty[2].hidden[0].width = 0;
  faulty[3].kinks = 3;
  faulty[4].hidden.clear();
  for (const FloorOptions& options : faulty) {
    EXPECT_THROW(law_floor(options), InputError);
  }
}

}  // namespace
}  // namespace kinkbound::law
