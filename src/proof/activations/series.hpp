// The exponential and the normal distribution, from series with proved errors.
//
// Error bounds are a priori, for round-to-nearest, in units of u = 2^-53. They hold with or without
// fused multiply-adds, and no function of libm is used.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <numbers>

#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

/// From this argument on, the exponential is cut off.
constexpr double kLargestDecay = 600;

/// e^-t for 0 <= t <= 700, within 64 u relatively.
///
/// e^-t = 2^-k e^r with |r| < 0.35. The first part of ln 2 has 32 bits, so its multiple is exact
/// and r is within u. The Taylor series is cut after r^13, which costs under u. Horner's rule with
/// rounded coefficients costs at most 27 u e^|r|, which is under 55 u e^r.
[[gnu::always_inline]] inline double decay(double t) {
  constexpr double kLn2Head = 0x1.62e42feep-1;
  constexpr double kLn2Rest = 0x1.a39ef35793c76p-33;
  static constexpr auto kTaylor = [] {
    std::array<double, 14> highest_first{};
    double factorial = 1;
    for (size_t n = 0; n < highest_first.size(); ++n) {
      highest_first[highest_first.size() - 1 - n] = 1 / factorial;
      factorial *= static_cast<double>(n + 1);
    }
    return highest_first;
  }();
  const int k = (static_cast<int>(2 * std::numbers::log2e * t) + 1) / 2;
  const double r = (k * kLn2Head - t) + k * kLn2Rest;
  double sum = 0;
#pragma GCC unroll 14
  for (const double coefficient : kTaylor) {
    sum = sum * r + coefficient;
  }
  return sum * std::bit_cast<double>(static_cast<std::uint64_t>(1023 - k) << 52);
}

/// (Phi(a) - 1/2) / phi(a) = a + a^3 / 3 + a^5 / (3 * 5) + ..., for 0 <= a <= 4, within 250 u.
///
/// Term n is within 4 n u, and each sum adds u. The terms are negligible by n = 45. By then each is
/// under half of the one before, so those left out add up to less than the last one taken.
inline double normal_series(double a) {
  static constexpr auto kOddInverses = [] {
    std::array<double, 48> inverses{};
    for (size_t n = 0; n < inverses.size(); ++n) {
      inverses[n] = 1 / static_cast<double>(2 * n + 3);
    }
    return inverses;
  }();
  const double square = a * a;
  double term = a;
  double sum = a;
  for (const double inverse : kOddInverses) {
    term *= square * inverse;
    sum += term;
    if (term <= 0x1p-54 * sum) {
      break;
    }
  }
  return sum;
}

/// Phi(-a) / phi(a) = 1 / (a + 1 / (a + 2 / (a + 3 / ...))) lies between any two consecutive
/// convergents. These two are each within 130 u, as their recurrence has only positive terms.
inline Interval mills_ratio(double a) {
  std::array<double, 2> top = {0, 1};
  std::array<double, 2> bottom = {1, a};
  for (int n = 1; n < 32; ++n) {
    top = {top[1], a * top[1] + n * top[0]};
    bottom = {bottom[1], a * bottom[1] + n * bottom[0]};
  }
  return {top[1] / bottom[1], top[0] / bottom[0]};
}

}  // namespace kinkbound::proof
