// Local improvement of one point, in float64.
#pragma once

#include "certify/ridge/witness/jacobian_norm.hpp"

namespace kinkbound::witness {

/// Tries lines through the nearest kinks that would be better crossed, at most `lines` of them.
void cross_kinks(const SearchProblem& problem, Candidate& candidate, int lines);

/// A point in the steepest cell, as seen along the kink's own directions, on a line that crosses
/// it. Finds slabs that are too thin to be met by chance. The line passes by `near` if it can.
Vector probe_kink(const SearchProblem& problem, const Kink& kink, const Vector& near);

/// On a ball or the sphere, a point just beyond both this kink and the other one that adds most to
/// it, as seen from the centre; or an empty vector. Two remote caps may share only a sliver.
Vector probe_overlap(const SearchProblem& problem, const Kink& kink, const Vector& anywhere);

/// Gradient ascent on the slopes of smooth ridges.
void climb_smooth(const SearchProblem& problem, Candidate& candidate, int steps);

}  // namespace kinkbound::witness
