#include "paper/law/projection_floor.hpp"

#include <cmath>
#include <numbers>

#include "paper/law/scalar_search.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {
namespace {

constexpr double kCoarsestSide = 2;

}  // namespace

ProjectionFloor::ProjectionFloor(const ScalarLaw& law, double directions, double weight)
    : law_(law),
      directions_(directions),
      omega_(spectral_bound(law, law.delta / 2)),
      log_ball_volume_(directions / 2 * std::log(std::numbers::pi) - log_factorial(directions / 2)),
      penalty_(std::log(2 / law.delta) - std::log(weight)) {}

double ProjectionFloor::collision_exponent(double tau, double side) const {
  const double p = directions_;
  const double outside = p * law_.n * omega_ * omega_ / (tau * tau) * (1 + 1e-14);
  const double inside = law_.n - std::floor(outside);
  const double log_cubes = log_ball_volume_ + p * std::log(tau / side + std::sqrt(p));
  if (inside < 2 || log_cubes > 200) {
    return 0;
  }
  const double cubes = std::exp(log_cubes) * (1 + 1e-12);
  // Any t is valid. The best solves t = inside (2 - exp(-t / 2K)), and this map contracts.
  double t = inside;
  for (int i = 0; i < 5; ++i) {
    t = inside * (2 - std::exp(-t / (2 * cubes)));
  }
  const double x = t / (2 * cubes);
  const double log_series = x + std::log1p(-std::expm1(-x));
  // Stirling's upper bound on ln inside! is within 1 / (360 inside^3), and cancels no large terms.
  const double stirling = std::log(2 * std::numbers::pi * inside) / 2 + 1 / (12 * inside);
  return inside * (1 + std::log(t / inside)) - stirling - cubes * log_series - 1e-14 * inside;
}

double ProjectionFloor::frame_entropy(double rho) const {
  return directions_ * law_.d * std::log1p(2 / rho);
}

ScalarFloor ProjectionFloor::at(double tau, double side, double rho) const {
  const FloorProof proof{.test = "projection",
                         .exponent = collision_exponent(tau, side),
                         .entropy = frame_entropy(rho),
                         .penalty = penalty_};
  const double radius = (tau + rho) * (1 + 1e-15);
  if (radius >= 1 || !holds_with_margin(proof)) {
    return {};
  }
  const double distance = side * std::sqrt(directions_) + 2 * rho;
  return {2 * std::sqrt(1 - radius * radius) / distance * (1 - kRoundingMargin), proof};
}

double ProjectionFloor::finest_side(double tau, double rho) const {
  const double needed = (frame_entropy(rho) + penalty_) * (1 + 2 * kRoundingMargin);
  const auto collides = [&](double log_side) {
    return collision_exponent(tau, std::exp(log_side)) >= needed;
  };
  const double coarsest = std::log(kCoarsestSide);
  return collides(coarsest) ? std::exp(last_good_point(collides, coarsest, -60, 22))
                            : kCoarsestSide;
}

ScalarFloor ProjectionFloor::search() const {
  const double least_tau = std::sqrt(directions_) * omega_;
  if (least_tau >= 1) {
    return {};
  }
  const auto floor_at = [&](double log_tau, double log_rho) {
    const double tau = std::exp(log_tau);
    const double rho = std::exp(log_rho);
    return at(tau, finest_side(tau, rho), rho);
  };
  // A finer net costs more, so where nothing is proved the search is steered to a coarser one.
  const auto best_rho = [&](double log_tau) {
    const auto merit = [&](double log_rho) {
      const double floor = floor_at(log_tau, log_rho).floor;
      return floor > 0 ? floor : log_rho;
    };
    return highest_point(merit, -40, std::log(-std::expm1(log_tau) / 1.5), 4, 14);
  };
  const auto merit = [&](double log_tau) { return best_rho(log_tau).value; };
  const double log_tau = highest_point(merit, std::log(least_tau), -1e-9, 8, 10).at;
  return floor_at(log_tau, best_rho(log_tau).at);
}

}  // namespace kinkbound::law
