#include "paper/law/pair_floor.hpp"

#include <cmath>
#include <numbers>

#include "paper/law/net_floor.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {

ScalarFloor pair_floor(const ScalarLaw& law, double mse) {
  if (!law.signs_on_sphere()) {
    return {};
  }
  const FloorClaim claim(law, mse, 0);
  const double room = forced_spread(claim, std::sqrt(mse));
  if (room <= 0) {
    return {};
  }
  const double reach = std::hypot(claim.events.label_spread, claim.events.omega);
  return {std::numbers::sqrt2 * room / reach * (1 - kRoundingMargin),
          FloorProof{.test = "P", .mse = mse}};
}

}  // namespace kinkbound::law
