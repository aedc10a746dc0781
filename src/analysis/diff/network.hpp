// One network that computes the difference of two, with no rounding.
#pragma once

#include "base/run_monitor.hpp"
#include "kinkbound/network.hpp"

namespace kinkbound::analysis {

/// Skip terms and output biases are identity units here. Units that cancel exactly are left out, so
/// the width may be 0. Throws Interrupted.
Network difference_of(const Network& first, const Network& second, RunMonitor& monitor);

}  // namespace kinkbound::analysis
