// Tail probabilities and counts, as logarithms where they could underflow.
#pragma once

namespace kinkbound::law {

/// The relative margin by which every deciding inequality must hold, to absorb rounding.
inline constexpr double kRoundingMargin = 1e-9;

double log_factorial(double n);
/// ln C(n, k), rounded up.
double log_binomial(double n, double k);

/// The relative entropy of a coin of bias p from one of bias q.
double coin_divergence(double p, double q);
/// The largest p <= q with coin_divergence(p, q) >= cost, rounded down. 0 if there is none.
double lowest_likely_mean(double q, double cost);

/// P(chi-square with n degrees >= n q) <= exp(-n * chi_square_exponent(q)).
double chi_square_exponent(double q);
/// A q whose exponent is at least `cost` (Laurent and Massart).
double chi_square_ratio(double cost);
/// P(|x| > 2) for x ~ N(0, I / dim).
double gaussian_escape_probability(double dim);

/// ln E exp(-lambda (1 - kappa W+)+^2) for a standard normal W, rounded up.
double log_pair_moment(double lambda, double kappa);

}  // namespace kinkbound::law
