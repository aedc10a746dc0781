// On the sphere the slope varies within a cell, and a chord can be steeper than any tangent.
#pragma once

#include "certify/ridge/witness/pair.hpp"

namespace kinkbound::witness {

/// Moves through the cell, and along at most `walls` of its walls, to where the gradient is most
/// nearly tangent.
void slide_on_sphere(const SearchProblem& problem, Candidate& candidate, int walls);

/// Gradient ascent on the slope of a chord, from one along candidate.q that spans twice
/// `half_angle`.
SteepPair climb_chord(const SearchProblem& problem, const Candidate& candidate, double half_angle,
                      int steps);

}  // namespace kinkbound::witness
