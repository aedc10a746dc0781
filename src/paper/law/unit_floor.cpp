#include "paper/law/unit_floor.hpp"

#include <algorithm>
#include <cmath>

#include "paper/law/net_floor.hpp"
#include "paper/law/scalar_search.hpp"
#include "paper/law/tails.hpp"

namespace kinkbound::law {

double unit_floor(const ScalarLaw& law, double q, double mse, double distance) {
  if (!law.signs_on_sphere()) {
    return 0;
  }
  const FloorClaim claim(law, mse, 0);
  const double spread = claim.events.label_spread;
  const double balance = 1 - std::sqrt(1 + 1 / law.n - spread * spread + 1e-15);
  const double room = forced_spread(claim, std::sqrt(mse));
  if (balance <= 0 || room <= 0) {
    return 0;
  }
  // The Rademacher complexity of one unit, with its thresholds cut into equal intervals.
  const auto negated_complexity = [&](double log_intervals) {
    const double classes = 2 * std::round(std::exp(log_intervals));
    return -(1 + 1 / classes) / balance - std::sqrt(2 * std::log(classes) / (law.d - 1));
  };
  const double complexity = -highest_point(negated_complexity, 0, 20, 20, 20).value;
  const double gain =
      (std::sqrt(q) * complexity + std::sqrt(2 * claim.penalty / (law.d - 1))) / std::sqrt(law.n);
  // Moving the rows to the sphere adds at most s * distance to the root of the error.
  return room / (gain + distance) * (1 - kRoundingMargin);
}

}  // namespace kinkbound::law
