// The user's own rows in a sweep. Errors are InputErrors.
#pragma once

#include "kinkbound/sweep.hpp"

namespace kinkbound::sweeping {

/// Reads the table of a normalised spec, and fills in its dimension and checksum. Returns what the
/// reader had to assume.
std::vector<std::string> adopt_table(SweepSpec& spec);

/// The cell's rows of its table, with numbers as labels. For one seed, fewer rows are the start of
/// more.
Dataset table_rows(const SweepCell& cell, const SweepTable& table);

}  // namespace kinkbound::sweeping
