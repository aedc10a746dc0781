// One network that computes the difference of two, with no rounding.
#pragma once

#include "base/run_monitor.hpp"
#include "kinkbound/network.hpp"
#include "proof/value_bound.hpp"

namespace kinkbound::study {

struct Difference {
  /// Skip terms and output biases are identity units here. Pairs that cancel exactly are left out,
  /// so the width may be 0.
  Network network;
  /// A unit of the first network and the unit of the second that resembles it.
  proof::UnitPairs pairs;
};

/// Throws Interrupted.
Difference difference_of(const Network& first, const Network& second, RunMonitor& monitor);

}  // namespace kinkbound::study
