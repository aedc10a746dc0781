#pragma once

#include <vector>

#include "base/run_monitor.hpp"
#include "kinkbound/canon.hpp"
#include "proof/canon/change.hpp"

namespace kinkbound::proof {

/// The exact canonical form, rounded to float64.
struct RoundedCanon {
  Network network;
  std::vector<CanonKink> kinks;
  /// As in `CanonPlan`.
  std::vector<UnitFate> fates;
  ValueChange change;
};

/// `network` is valid and piecewise linear, and `domain` is written out.
RoundedCanon rounded_canon(const Network& network, const Domain& domain, RunMonitor& monitor);

}  // namespace kinkbound::proof
