// The ranges on the whole domain of a graph that may have convolutions, and how deep each node's
// patches go. patch_walk.hpp says what those are.
#pragma once

#include "proof/certificate/certificate.hpp"
#include "proof/graph/ranges.hpp"

namespace kinkbound::proof {

/// A node with this depth is left to the usual back-substitution.
constexpr std::int16_t kNoPatches = -1;

/// For each node, the most nodes with units on a path to it, itself included.
std::vector<int> unit_levels(const GraphProblem& problem);

/// The ranges on the whole domain. A node's patches pass through as many layers of units as its
/// depth says, and take the values' intervals beyond those. In a simplified graph, each maximum
/// also gets the maximum of its intervals.
Ranges root_ranges(const GraphProblem& problem, double safety_factor,
                   const Preparation& preparation);

/// The same, but sets the depths: the greatest that about `work` multiplications allow.
Ranges root_ranges_within(const GraphProblem& problem, double safety_factor, double work,
                          Preparation& preparation);

}  // namespace kinkbound::proof
