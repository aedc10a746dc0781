#include "paper/law/claim.hpp"

#include <algorithm>
#include <cmath>

#include "paper/law/scalar_search.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {

FloorClaim::FloorClaim(const ScalarLaw& data, double error, double log_share)
    : law(data),
      events(good_events(data)),
      mse(error),
      penalty(-log_share - std::log(events.delta_net)) {}

void ScalarFloor::keep_larger(ScalarFloor other) {
  if (other.floor > floor) {
    *this = std::move(other);
  }
}

bool holds_with_margin(const FloorProof& proof) {
  return proof.exponent >= (proof.entropy + proof.penalty) * (1 + kRoundingMargin);
}

void raise_floor(ScalarFloor& best, FloorRange range,
                 const std::function<FloorProof(double)>& test) {
  const auto record = [&](double lipschitz) {
    FloorProof proof = test(lipschitz);
    const bool holds = holds_with_margin(proof);
    if (holds) {
      best.keep_larger({lipschitz, std::move(proof)});
    }
    return holds;
  };
  const double start = std::max(range.least, best.floor);
  if (record(start) && start < range.most) {
    last_good_point([&](double log_constant) { return record(std::exp(log_constant)); },
                    std::log(start), std::log(range.most), 30);
  }
}

}  // namespace kinkbound::law
