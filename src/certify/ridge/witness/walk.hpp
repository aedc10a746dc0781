// Simulated annealing along the edges of the arrangement of kinks. It steps from vertex to vertex,
// so a tiny cell is as easy to enter as a large one.
#pragma once

#include <functional>

#include "certify/ridge/witness/incremental_gradient.hpp"

namespace kinkbound::witness {

/// A point in the best cell that a walk from `start` meets, or an empty vector if none beats the
/// start. Not for the sphere, nor for a free frame.
Vector walk_edges(const SearchProblem& problem, const SearchFrame& frame, const Candidate& start,
                  const Cooling& cooling, Random& random, const std::function<bool()>& stop);

}  // namespace kinkbound::witness
