#include "law/kink_floor.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "law/scalar_search.hpp"
#include "law/tails.hpp"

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

}  // namespace

bool holds_with_margin(const FloorProof& proof) {
  return proof.exponent >= (proof.entropy + proof.penalty) * (1 + kRoundingMargin);
}

KinkFloor::KinkFloor(const ScalarLaw& law, double kinks, double mse, double weight)
    : law_(law),
      events_(good_events(law)),
      kinks_(kinks),
      log_orderings_(log_factorial(kinks)),
      mse_(mse),
      penalty_(-std::log(weight) - std::log(events_.delta_net)) {}

double KinkFloor::entropy(double lipschitz, double mesh) const {
  const double k = kinks_;
  const double d = law_.d;
  const double xi = mesh / ((k + 1) * (d + 1));
  const double linear_bound = lipschitz * (1 + k / events_.c0);
  const double types = k * std::log(law_.inputs == InputLaw::sphere ? 4 : 2);
  const double weights = k * d * std::log1p(4 * lipschitz * events_.gamma / (d * xi));
  const double biases = k * std::log(4 * lipschitz / xi + k) - log_orderings_;
  const double linear = d * std::log1p(2 * linear_bound * events_.omega / (d * xi));
  const double constant = std::log1p((4 + 8 * linear_bound) / xi);
  return types + weights + biases + linear + constant;
}

double KinkFloor::pair_exponent(double lipschitz, double radius) const {
  const double curvature = law_.inputs == InputLaw::sphere ? law_.d - 2 : law_.d;
  const double kappa = lipschitz / std::sqrt(2 * curvature);
  const double allowed_loss = law_.n * radius * radius / 2 * (1 + 1e-14);
  const auto chernoff = [&](double log_lambda) {
    const double lambda = std::exp(log_lambda);
    return -events_.class_size * log_pair_moment(lambda, kappa) - lambda * allowed_loss;
  };
  return highest_point(chernoff, -5, 25, 3, 20).value;
}

double KinkFloor::exponent(FitRate rate, double lipschitz, double radius) const {
  const double n = law_.n;
  const double scale = fluctuation(law_, lipschitz);
  const double reach = std::max(0.0, events_.label_spread - radius - 1e-15) / scale;
  switch (rate) {
    case FitRate::a1:
      return n * reach * reach / 2;
    case FitRate::a2:
      return pair_exponent(lipschitz, radius);
    case FitRate::a3:
      return radius * radius < 0.5 ? n * coin_divergence(radius * radius, 0.5) : 0;
    case FitRate::b1:
      return n * chi_square_exponent(reach * reach);
    case FitRate::b2:
      break;
  }
  const double variance = law_.variance();
  const double p = (variance - std::sqrt(variance) * radius - events_.shortfall - 1e-15) / scale;
  if (p <= 0) {
    return 0;
  }
  // With l = 2p / (1 + sqrt(1 + 4p^2)), p / l = 1 + lp: this form does not cancel at small p.
  const double lp = 2 * p * p / (1 + std::sqrt(1 + 4 * p * p));
  return n * (lp - std::log1p(lp) / 2);
}

std::optional<FloorProof> KinkFloor::rule_out(FitRate rate, double lipschitz) const {
  const double error = std::sqrt(mse_);
  const double room = std::sqrt(law_.variance()) - error;
  if (room <= 0) {
    return std::nullopt;
  }
  const auto surplus = [&](double log_mesh) {
    const double mesh = std::exp(log_mesh);
    return exponent(rate, lipschitz, error + mesh) - entropy(lipschitz, mesh);
  };
  const double mesh =
      std::exp(highest_point(surplus, std::log(room) - 10, std::log(room), 20, 14).at);
  FloorProof proof{.test = kFitRateNames[static_cast<size_t>(rate)],
                   .exponent = exponent(rate, lipschitz, error + mesh),
                   .entropy = entropy(lipschitz, mesh),
                   .penalty = penalty_,
                   .mse = mse_};
  return holds_with_margin(proof) ? std::optional(std::move(proof)) : std::nullopt;
}

std::optional<FloorProof> KinkFloor::rule_out_any_fit() const {
  const double n = law_.n;
  const double d = law_.d;
  if (n <= d) {
    return std::nullopt;
  }
  const double freedom = (kinks_ + 1) * (d + 1) + 1;
  FloorProof proof{
      .test = "C",
      .exponent = freedom * chi_square_exponent(n * (events_.noise_energy - mse_) / freedom),
      .entropy = kinks_ * (d + 1) * (1 + std::log(n / (d + 1))),
      .penalty = penalty_,
      .mse = mse_};
  return holds_with_margin(proof) ? std::optional(std::move(proof)) : std::nullopt;
}

ScalarFloor KinkFloor::search(FloorRange range) const {
  if (std::optional<FloorProof> proof = rule_out_any_fit()) {
    return {std::numeric_limits<double>::infinity(), std::move(proof)};
  }
  ScalarFloor best;
  for (const FitRate rate : fit_rates_for(law_)) {
    // A floor is only ever a constant at which the inequality was evaluated and held.
    const auto record = [&](double lipschitz) {
      std::optional<FloorProof> proof = rule_out(rate, lipschitz);
      if (proof && lipschitz > best.floor) {
        best = {lipschitz, proof};
      }
      return proof.has_value();
    };
    const double start = std::max(range.least, best.floor);
    if (record(start) && start < range.most) {
      last_good_point([&](double log_constant) { return record(std::exp(log_constant)); },
                      std::log(start), std::log(range.most), 30);
    }
  }
  return best;
}

}  // namespace kinkbound::law
