// Approximate nearest neighbours by random projection trees (Dasgupta and Freund, 2008).
#pragma once

#include <vector>

#include "base/run_monitor.hpp"
#include "kinkbound/matrix.hpp"

namespace kinkbound::analysis {

/// Lists of row numbers, each rising, in which to compare all pairs. Few rows make one list. Many
/// make several partitions into short lists, so that two rows that are much nearer to each other
/// than to the rest very likely share one. With `up_to_sign`, x counts as near to -x.
/// Throws Interrupted.
std::vector<std::vector<Index>> neighbourhoods(const Matrix& rows, bool up_to_sign,
                                               RunMonitor& monitor);

}  // namespace kinkbound::analysis
