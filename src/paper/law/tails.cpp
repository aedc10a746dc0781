#include "paper/law/tails.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "paper/law/scalar_search.hpp"

namespace kinkbound::law {
namespace {

// std::lgamma writes a global, so two threads may not call it.
long double long_log_factorial(long double n) {
  int sign = 0;
  return ::lgammal_r(n + 1, &sign);
}

// ln P(W > x). Where erfc would underflow, the upper bound density / x stands in.
double log_normal_tail(double x) {
  return x < 35 ? std::log(std::erfc(x / std::numbers::sqrt2) / 2)
                : -x * x / 2 - std::log(x * std::sqrt(2 * std::numbers::pi));
}

}  // namespace

double log_factorial(double n) { return static_cast<double>(long_log_factorial(n)); }

double log_binomial(double n, double k) {
  const long double all = long_log_factorial(n);
  const long double cancellation = 16 * std::numeric_limits<long double>::epsilon() * all;
  return static_cast<double>(all - long_log_factorial(k) - long_log_factorial(n - k) +
                             cancellation);
}

double coin_divergence(double p, double q) {
  const double log_ratio = p < q / 2 ? std::log(p / q) : std::log1p((p - q) / q);
  return (p > 0 ? p * log_ratio : 0) + (1 - p) * std::log1p((q - p) / (1 - q));
}

double lowest_likely_mean(double q, double cost) {
  const auto unlikely = [&](double p) {
    return coin_divergence(p, q) >= cost * (1 + kRoundingMargin);
  };
  return unlikely(0) ? last_good_point(unlikely, 0, q, 60) : 0;
}

double chi_square_exponent(double q) { return q > 1 ? (q - 1 - std::log(q)) / 2 : 0; }

double chi_square_ratio(double cost) { return 1 + 2 * std::sqrt(cost) + 2 * cost; }

double gaussian_escape_probability(double dim) {
  // Legendre's continued fraction for Q(a, x). At x = 4a >= 2 it converges well within this depth.
  constexpr int kDepth = 100;
  const double a = dim / 2;
  const double x = 2 * dim;
  double rest = 0;
  for (int i = kDepth; i >= 1; --i) {
    rest = i * (a - i) / (x + 2 * i + 1 - a + rest);
  }
  return std::exp(a * std::log(x) - x - log_factorial(a - 1)) / (x + 1 - a + rest) *
         (1 + kRoundingMargin);
}

double log_pair_moment(double lambda, double kappa) {
  const double q = 1 + 2 * lambda * kappa * kappa;
  const double scale = std::sqrt(2 * q);
  const double mass = (std::erf(1 / (kappa * scale)) + std::erf(2 * lambda * kappa / scale)) / 2;
  const double below = -lambda - std::numbers::ln2;
  const double above = log_normal_tail(1 / kappa);
  const double between = -lambda / q + std::log((mass + 1e-15) / std::sqrt(q));
  const double top = std::max({below, above, between});
  const double sum = std::exp(below - top) + std::exp(above - top) + std::exp(between - top);
  return top + std::log(sum) + 1e-14 * (1 + std::abs(top));
}

}  // namespace kinkbound::law
