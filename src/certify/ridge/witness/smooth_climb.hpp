#pragma once

#include "certify/ridge/witness/jacobian_norm.hpp"

namespace kinkbound::witness {

/// Gradient ascent on the slopes of smooth ridges.
void climb_smooth(const SearchProblem& problem, Candidate& candidate, int steps);

}  // namespace kinkbound::witness
