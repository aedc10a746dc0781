#include "paper/law/kink_entropy.hpp"

#include <cmath>

#include "paper/law/tails.hpp"

namespace kinkbound::law {

KinkEntropy KinkEntropy::of_networks(const FloorClaim& claim, double kinks) {
  return {claim, kinks, claim.law.d, claim.law.d};
}

KinkEntropy KinkEntropy::of_profiles(const FloorClaim& claim, double kinks) {
  return {claim, kinks, (kinks + 1) / 2, kinks + 1};
}

KinkEntropy::KinkEntropy(const FloorClaim& claim, double kinks, double unit_dim, double linear_dim)
    : events_(claim.events),
      kinks_(kinks),
      unit_dim_(unit_dim),
      linear_dim_(linear_dim),
      log_arrangements_(kinks * std::log(claim.law.inputs == InputLaw::sphere ? 4 : 2) -
                        log_factorial(kinks)) {}

double KinkEntropy::operator()(double lipschitz, double mesh) const {
  const double k = kinks_;
  // Each parameter gets an equal part of the mesh.
  const double xi = mesh / (k * (unit_dim_ + 1) + linear_dim_ + 1);
  const double linear_bound = lipschitz * (1 + k / events_.c0);
  const double weights =
      k * unit_dim_ * std::log1p(4 * lipschitz * events_.gamma / (unit_dim_ * xi));
  const double biases = k * std::log(4 * lipschitz / xi + k);
  const double linear =
      linear_dim_ * std::log1p(2 * linear_bound * events_.omega / (linear_dim_ * xi));
  const double constant = std::log1p((4 + 8 * linear_bound) / xi);
  return log_arrangements_ + weights + biases + linear + constant;
}

}  // namespace kinkbound::law
