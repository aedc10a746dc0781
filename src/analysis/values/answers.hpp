// `sensitivity` in parts, for processes that share its rows.
#pragma once

#include <span>

#include "kinkbound/values.hpp"

namespace kinkbound::analysis {

/// Searches these rows, and returns what `joined_sensitivity` needs of them.
std::string sensitivity_findings(const Graph& graph, const NoisyStates& around,
                                 const SensitivityOptions& options);
/// `runs` are the findings for all rows of `around`, in order. They are trusted.
SensitivityResult joined_sensitivity(const Graph& graph, const NoisyStates& around,
                                     const SensitivityOptions& options,
                                     std::span<const std::string> runs);

}  // namespace kinkbound::analysis
