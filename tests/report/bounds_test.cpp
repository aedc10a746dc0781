#include "report/bounds.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "model/exact.hpp"

namespace kinkbound::report {
namespace {

Rational power_of_ten(long exponent) {
  mpz_class power;
  mpz_ui_pow_ui(power.get_mpz_t(), 10, std::abs(exponent));
  return exponent < 0 ? Rational(1, power) : Rational(power);
}

Rational value_of_decimal(const std::string& text) {
  const std::size_t mark = text.find('e');
  long exponent = mark == std::string::npos ? 0 : std::stol(text.substr(mark + 1));
  std::string digits = text.substr(0, mark);
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    exponent -= static_cast<long>(digits.size() - point);
  }
  return mpz_class(digits, 10) * power_of_ten(exponent);
}

TEST(Bounds, DecimalsEncloseTheValueTightlyAtEveryScale) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const int exponent = static_cast<int>(random() % 2090) - 1122;
    const double value = std::ldexp(static_cast<double>(random() >> 11U | 1ULL << 52U), exponent);
    const int digits = 1 + trial % 17;
    const Rational down = value_of_decimal(decimal_down(value, digits));
    const Rational up = value_of_decimal(decimal_up(value, digits));
    ASSERT_TRUE(down <= value && value <= up) << value;
    ASSERT_TRUE(up - down <= down * power_of_ten(1 - digits)) << value;
  }
}

TEST(Bounds, RoundTheDoubleAndNotItsShortestDecimal) {
  EXPECT_EQ(interval_text(0.1, 0.1), "0.1 <= L <= 0.100001");
  EXPECT_EQ(interval_text(0.3, 0.3), "0.299999 <= L <= 0.3");
  EXPECT_EQ(interval_text(2, 2), "2 <= L <= 2");
  EXPECT_EQ(interval_text(0, 0), "0 <= L <= 0");
}

TEST(Bounds, ShowEnoughDigitsForTheGap) {
  EXPECT_EQ(interval_text(44.59917, 44.60451), "44.5991 <= L <= 44.6046");
  EXPECT_EQ(interval_text(1.00000000125, 1.00000000375), "1.0000000012 <= L <= 1.0000000038");
  EXPECT_EQ(interval_text(1.2345678e-181, 1.2345678e181), "1.23456e-181 <= L <= 1.23457e+181");
  EXPECT_EQ(interval_text(1, std::nextafter(1.0, 2.0)), "1 <= L <= 1.0000000000000003");
}

TEST(Bounds, TheGapRoundsUp) {
  EXPECT_EQ(gap_text(1, 1.0001201), "gap 0.013%");
  EXPECT_EQ(gap_text(1, 2.401), "gap 141%");
  EXPECT_EQ(gap_text(3, 3), "exact");
  EXPECT_EQ(gap_text(0, 0), "exact");
}

TEST(Bounds, AGapThatIsNotFiniteIsLeftOut) {
  EXPECT_FALSE(relative_gap(0, 1));
  EXPECT_FALSE(relative_gap(1e-300, 1e300));
  EXPECT_FALSE(relative_gap(1, std::numeric_limits<double>::infinity()));
  EXPECT_EQ(gap_text(0, 1), "gap open");
}

}  // namespace
}  // namespace kinkbound::report
