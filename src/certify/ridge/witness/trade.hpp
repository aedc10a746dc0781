// Simulated annealing over the cells that reach into a ball. The best of them often only graze it,
// and have no vertex there for a walk to find. On R^d it moves in larger strides than a walk.
#pragma once

#include <functional>

#include "certify/ridge/witness/incremental_gradient.hpp"

namespace kinkbound::witness {

/// Each step crosses one kink, and gives up the cheapest others until the cell reaches the ball
/// again. Returns a point in the best cell met, or an empty vector if none beats the start.
/// For a ball or R^d, and a frame that is not free.
Vector trade_kinks(const SearchProblem& problem, const SearchFrame& frame, const Candidate& start,
                   const Cooling& cooling, Random& random, const std::function<bool()>& stop);

}  // namespace kinkbound::witness
