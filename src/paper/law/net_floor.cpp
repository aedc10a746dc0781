#include "paper/law/net_floor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "paper/law/scalar_search.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {
namespace {

constexpr std::array kFitRateNames = {"A1", "A2", "A3", "B1", "B2"};

// The cheap rates come first, so that the search with A2 starts from their floor.
std::vector<FitRate> fit_rates_for(const ScalarLaw& law) {
  if (law.noise) {
    return {FitRate::b1, FitRate::b2};
  }
  if (law.inputs == InputLaw::concentrated) {
    return {FitRate::a1, FitRate::a3};  // A2 needs isoperimetry, not just concentration.
  }
  return {FitRate::a1, FitRate::a3, FitRate::a2};
}

// A Lipschitz function of the input is sub-Gaussian with this scale.
double fluctuation(const ScalarLaw& law, double lipschitz) {
  if (law.inputs == InputLaw::concentrated) {
    return lipschitz * std::sqrt(law.concentration / law.d);
  }
  return lipschitz / std::sqrt(law.inputs == InputLaw::sphere ? law.d - 1 : law.d);
}

double isoperimetric_exponent(const FloorClaim& claim, double lipschitz, double radius) {
  const ScalarLaw& law = claim.law;
  const double curvature = law.inputs == InputLaw::sphere ? law.d - 2 : law.d;
  const double kappa = lipschitz / std::sqrt(2 * curvature);
  const double allowed_loss = law.n * radius * radius / 2 * (1 + 1e-14);
  const auto chernoff = [&](double log_lambda) {
    const double lambda = std::exp(log_lambda);
    return -claim.events.class_size * log_pair_moment(lambda, kappa) - lambda * allowed_loss;
  };
  return highest_point(chernoff, -5, 25, 3, 20).value;
}

}  // namespace

double forced_spread(const FloorClaim& claim, double radius) {
  return claim.events.label_spread - radius - 1e-15;
}

double forced_covariance(const FloorClaim& claim, double radius) {
  const double variance = claim.law.variance();
  return variance - std::sqrt(variance) * radius - claim.events.shortfall - 1e-15;
}

double fit_exponent(const FloorClaim& claim, FitRate rate, double lipschitz, double radius) {
  const double n = claim.law.n;
  const double scale = fluctuation(claim.law, lipschitz);
  const double reach = std::max(0.0, forced_spread(claim, radius)) / scale;
  switch (rate) {
    case FitRate::a1:
      return n * reach * reach / 2;
    case FitRate::a2:
      return isoperimetric_exponent(claim, lipschitz, radius);
    case FitRate::a3:
      return radius * radius < 0.5 ? n * coin_divergence(radius * radius, 0.5) : 0;
    case FitRate::b1:
      return n * chi_square_exponent(reach * reach);
    case FitRate::b2:
      break;
  }
  const double p = forced_covariance(claim, radius) / scale;
  if (p <= 0) {
    return 0;
  }
  // With l = 2p / (1 + sqrt(1 + 4p^2)), p / l = 1 + lp: this form does not cancel at small p.
  const double lp = 2 * p * p / (1 + std::sqrt(1 + 4 * p * p));
  return n * (lp - std::log1p(lp) / 2);
}

FloorProof net_test(const FloorClaim& claim, const Entropy& entropy, FitRate rate,
                    double lipschitz) {
  const double error = std::sqrt(claim.mse);
  const double log_room = std::log(std::sqrt(claim.law.variance()) - error);
  const auto surplus = [&](double log_mesh) {
    const double mesh = std::exp(log_mesh);
    return fit_exponent(claim, rate, lipschitz, error + mesh) - entropy(lipschitz, mesh);
  };
  const double mesh = std::exp(highest_point(surplus, log_room - 10, log_room, 20, 14).at);
  return {.test = kFitRateNames[static_cast<size_t>(rate)],
          .exponent = fit_exponent(claim, rate, lipschitz, error + mesh),
          .entropy = entropy(lipschitz, mesh),
          .penalty = claim.penalty,
          .mse = claim.mse};
}

ScalarFloor net_floor(const FloorClaim& claim, const Entropy& entropy, FloorRange range) {
  ScalarFloor best;
  if (std::sqrt(claim.law.variance()) <= std::sqrt(claim.mse)) {
    return best;
  }
  for (const FitRate rate : fit_rates_for(claim.law)) {
    raise_floor(best, range,
                [&](double lipschitz) { return net_test(claim, entropy, rate, lipschitz); });
  }
  return best;
}

}  // namespace kinkbound::law
