#include "proof/activations/smooth.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "base/random.hpp"
#include "proof/witness/enclose.hpp"

namespace kinkbound::proof {
namespace {

constexpr double kNoEnd = std::numeric_limits<double>::infinity();

/// The slope just left of z, as a difference quotient of values from MPFR. Its error is under
/// 2^(20 - bits), and it uses no formula for the derivative.
Rational quotient_slope(const Activation& activation, double z, int bits) {
  const Matrix one = Matrix::Ones(1, 1);
  const Network unit{one, Vector::Zero(1), one, Vector::Zero(1), {}, {activation}};
  const ExactPoint here(Vector::Constant(1, z));
  ExactPoint before = here;
  before.offset = -scaled(1, -bits);
  return scaled(enclose_change(unit, here, before, 2 * bits)[0].center, bits);
}

class SlopeRange : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] double scale() const { return std::max(1.0, std::abs(activation_.parameter())); }

  void expect_inside(Interval range, double z) const {
    const int bits = std::abs(z) < 5 ? 120 : 900;
    const Rational slope = quotient_slope(activation_, z, bits);
    EXPECT_TRUE(range.low <= slope + scaled(1, 20 - bits)) << z;
    EXPECT_TRUE(range.high >= slope - scaled(1, 20 - bits)) << z;
  }

  /// Where `sign` times the slope is greatest in [low, high], if it has one peak there.
  [[nodiscard]] double peak(double low, double high, int sign) const {
    for (int step = 0; step < 70; ++step) {
      const double left = (2 * low + high) / 3;
      const double right = (low + 2 * high) / 3;
      if (sign * quotient_slope(activation_, left, 120) <
          sign * quotient_slope(activation_, right, 120)) {
        low = left;
      } else {
        high = right;
      }
    }
    return low;
  }

  Activation activation_ = Activation::named(GetParam());
};

TEST_P(SlopeRange, EnclosesThePointSlopeTightly) {
  Random random(1);
  for (int trial = 0; trial < 600; ++trial) {
    const double spread = trial % 10 == 0 ? std::exp2(20 * random.uniform() - 10) : 2;
    const double z = spread * random.normal();
    const Interval range = slope_range(activation_, {z, z});
    expect_inside(range, z);
    EXPECT_LT(range.high - range.low, 1e-12 * scale()) << z;
  }
}

TEST_P(SlopeRange, HoldsAtTheSeamsOfItsFormulas) {
  for (const double size : {0.0, 5e-324, 1e-200, 0.3466, 4.0, 20.0, 35.0, 300.0, 600.0, 1e308}) {
    for (const double z : {size, -size, std::nextafter(size, kNoEnd), -size * (1 + 1e-15)}) {
      if (z <= 0 || z > 1e-20) {
        expect_inside(slope_range(activation_, {z, z}), z);
      } else {
        EXPECT_NEAR(slope_range(activation_, {z, z}).low, activation_.slope(z), 1e-12);
      }
    }
  }
}

TEST_P(SlopeRange, IsRelativelyTightInTheLeftTail) {
  for (const double z : {-4.5, -7.0, -12.0, -18.0}) {
    const Interval range = slope_range(activation_, {z, z});
    EXPECT_LE(range.high - range.low, 1e-11 * std::abs(activation_.slope(z))) << z;
  }
}

TEST_P(SlopeRange, MatchesTheSampledRangeOfAnInterval) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const double low = 3 * random.normal();
    const double width = 6 * random.uniform();
    Interval seen = {activation_.slope(low), activation_.slope(low)};
    for (int step = 0; step <= 1000; ++step) {
      const double slope = activation_.slope(low + width * step / 1000);
      seen = {std::min(seen.low, slope), std::max(seen.high, slope)};
    }
    const Interval range = slope_range(activation_, {low, low + width});
    const bool has_corner = activation_.kind() == Activation::Kind::elu ||
                            activation_.kind() == Activation::Kind::softsign;
    const double grid_error = has_corner ? 1e-2 * scale() : 1e-4;
    EXPECT_LE(range.low, seen.low + 1e-15);
    EXPECT_GE(range.high, seen.high - 1e-15);
    EXPECT_LT(range.high - range.low, seen.high - seen.low + grid_error);
  }
}

TEST_P(SlopeRange, EnclosesTheExtremes) {
  const Interval whole = slope_range(activation_, {-kNoEnd, kNoEnd});
  for (const double z : {peak(-5, -1e-9, -1), peak(1e-9, 5, 1)}) {
    expect_inside(whole, z);
    for (const double reach : {1e-11, 1e-7, 1e-3, 1.0}) {
      expect_inside(slope_range(activation_, {z - reach, z + reach}), z);
    }
  }
}

TEST_P(SlopeRange, TakesNanForAnInfiniteEnd) {
  const double nan = std::nan("");
  EXPECT_EQ(slope_range(activation_, {nan, -3}).low, slope_range(activation_, {-kNoEnd, -3}).low);
  EXPECT_EQ(slope_range(activation_, {1, nan}).high, slope_range(activation_, {1, kNoEnd}).high);
  expect_inside(slope_range(activation_, {nan, -3}), -1e6);
  expect_inside(slope_range(activation_, {3, nan}), 1e6);
}

INSTANTIATE_TEST_SUITE_P(Smooth, SlopeRange,
                         testing::Values("tanh", "sigmoid", "gelu", "gelu_tanh", "silu", "softplus",
                                         "softsign", "elu", "elu:0", "elu:-2.5", "elu:1e6"));

TEST(SlopeRangeOnTheLine, HasTheKnownEnds) {
  const auto whole = [](const char* name) {
    return slope_range(Activation::named(name), {-kNoEnd, kNoEnd});
  };
  for (const char* name : {"tanh", "softplus", "softsign", "elu"}) {
    EXPECT_EQ(whole(name).low, 0);
    EXPECT_EQ(whole(name).high, 1);
  }
  EXPECT_EQ(whole("sigmoid").high, 0.25);
  const double gelu_peak = (1 + std::erf(1.0)) / 2 + std::exp(-1.0) * std::numbers::inv_sqrtpi;
  EXPECT_NEAR(whole("gelu").high, gelu_peak, 1e-12);
  EXPECT_NEAR(whole("gelu").low, 1 - gelu_peak, 1e-12);
}

}  // namespace
}  // namespace kinkbound::proof
