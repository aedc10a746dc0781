// Power laws through the upper bounds of a sweep. All of these are estimates.
#pragma once

#include "kinkbound/sweep.hpp"

namespace kinkbound::sweeping {

/// Whether the record counts towards an exponent.
bool is_usable(const SweepRecord& record);

bool in_group(const SweepRecord& record, const SweepGroup& group);

/// One group for each dimension, target error and activation among `records`, in increasing order.
std::vector<SweepGroup> fitted_groups(const std::vector<SweepRecord>& records);

}  // namespace kinkbound::sweeping
