// What every test of the law is given and returns. docs/theory/explicit-floor.md states the tests.
#pragma once

#include <functional>
#include <optional>

#include "paper/law/good_events.hpp"

namespace kinkbound::law {

/// That no function of some class fits one output to the error `mse` < variance.
struct FloorClaim {
  /// Claims hold together if their shares add up to at most 1. `log_share` is this one's logarithm.
  FloorClaim(const ScalarLaw& data, double error, double log_share);

  ScalarLaw law;
  GoodEvents events;
  double mse;
  double penalty;
};

/// The constants that a search for a floor looks at.
struct FloorRange {
  double least = 1e-6;
  double most = 1e12;
};

/// The floor is infinite if no fit is possible, and 0 with no proof if nothing is ruled out.
struct ScalarFloor {
  double floor = 0;
  std::optional<FloorProof> proof;

  void keep_larger(ScalarFloor other);
};

/// Whether the inequality of `proof` holds, with room for rounding.
bool holds_with_margin(const FloorProof& proof);

/// Raises `best` to the largest constant in `range` at which bisection finds that `test` holds. So
/// a floor is only ever a constant at which the inequality was evaluated.
void raise_floor(ScalarFloor& best, FloorRange range,
                 const std::function<FloorProof(double lipschitz)>& test);

}  // namespace kinkbound::law
