#pragma once

#include "kinkbound/sweep.hpp"

namespace kinkbound::sweeping {

/// Fills in both floors at the network's own error, from the record's cell and kinks. Each bounds
/// the constant on the cell's domain, rounding included. Also fills in the form's limit. Throws
/// Interrupted.
void add_floors(const Network& network, const Dataset& data, const RunControl& run,
                SweepRecord& record);

}  // namespace kinkbound::sweeping
