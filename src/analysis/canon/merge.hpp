// Moves ReLU units onto the hyperplanes of stronger ones nearby. The choice is a heuristic, and
// the bound on its effect is proved afterwards.
#pragma once

#include <vector>

#include "base/run_monitor.hpp"
#include "kinkbound/network.hpp"
#include "proof/canon/move_unit.hpp"

namespace kinkbound::analysis {

struct MovedKinks {
  /// A moved unit has the row and bias of another, perhaps negated.
  Network network;
  proof::ValueChange change;
  Index moved = 0;
  /// How much of the budget the choice expected to use.
  double spent = 0;
};

class KinkMover {
 public:
  /// `network` is ReLU, `domain` is written out, and both outlive the mover.
  KinkMover(const Network& network, const Domain& domain, RunMonitor& monitor);

  /// Makes the cheapest moves first, as long as their estimated changes add up to at most `budget`.
  [[nodiscard]] MovedKinks move_within(double budget) const;

 private:
  struct Move {
    Index from;
    Index onto;
    double cost;
  };

  [[nodiscard]] proof::UnitMove match(Index from, Index onto) const;
  void find_moves(RunMonitor& monitor);

  const Network& network_;
  const Domain& domain_;
  /// Each unit's preactivation in the domain's own scale, as a unit vector and its length.
  Matrix shapes_;
  std::vector<double> lengths_;
  /// At least the norm of each unit's output weights.
  std::vector<double> weights_;
  /// By increasing cost.
  std::vector<Move> moves_;
};

}  // namespace kinkbound::analysis
