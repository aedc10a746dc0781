// Constraint generation: solve on a few pairs, scan all pairs for those too steep, and repeat.
#pragma once

#include <limits>

#include "base/run_monitor.hpp"
#include "paper/law/data_floor/flow_solver.hpp"

namespace kinkbound::flows {

struct ProposedFlow {
  std::vector<Edge> edges;
  /// For each edge and label column.
  std::vector<double> amounts;
};

struct Proposal {
  std::vector<ProposedFlow> flows{};
  /// Of the flattest fit found, in the points' units.
  double fit_constant = std::numeric_limits<double>::infinity();
  bool cut_short = false;
};

/// `budget` is the summed squared error that a fit may have, less than that of a constant.
Proposal search_flows(const Points& points, double budget, RunMonitor& monitor, double time_limit);

}  // namespace kinkbound::flows
