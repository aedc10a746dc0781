#include "paper/law/kink_floor.hpp"

#include <cmath>

#include "paper/law/frame_floor.hpp"
#include "paper/law/kink_entropy.hpp"
#include "paper/law/net_floor.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {
namespace {

/// Test C, for n > d.
FloorProof capacity_test(const FloorClaim& claim, double kinks) {
  const double n = claim.law.n;
  const double d = claim.law.d;
  const double freedom = (kinks + 1) * (d + 1) + 1;
  const double excess = n * (claim.events.noise_energy - claim.mse);
  return {.test = "C",
          .exponent = freedom * chi_square_exponent(excess / freedom),
          .entropy = kinks * (d + 1) * (1 + std::log(n / (d + 1))),
          .penalty = claim.penalty,
          .mse = claim.mse};
}

}  // namespace

ScalarFloor kink_floor(const FloorClaim& claim, double kinks, FloorRange range) {
  if (claim.law.n > claim.law.d) {
    if (FloorProof proof = capacity_test(claim, kinks); holds_with_margin(proof)) {
      return {HUGE_VAL, std::move(proof)};
    }
  }
  ScalarFloor best = net_floor(claim, KinkEntropy::of_networks(claim, kinks), range);
  for (const FrameTest::Kind kind : FrameTest::kinds_for(claim.law, kinks)) {
    raise_floor(best, range, FrameTest(claim, kinks, kind));
  }
  return best;
}

}  // namespace kinkbound::law
