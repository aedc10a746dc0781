// The limits of a spec, and the order of its cells.
#pragma once

#include "kinkbound/sweep.hpp"

namespace kinkbound::sweeping {

/// `spec` with its lists sorted. Throws InputError, naming the key, unless every cell can run.
SweepSpec normalised(SweepSpec spec);

// These take a normalised spec that has its `dim`.
Index cell_count(const SweepSpec& spec);
SweepCell cell_at(const SweepSpec& spec, Index position);
/// None for a cell that is not in the grid, or has other settings.
std::optional<Index> position_of(const SweepSpec& spec, const SweepCell& cell);

}  // namespace kinkbound::sweeping
