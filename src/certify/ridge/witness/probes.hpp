// Points beside single large kinks, whose cells may be too thin to be met by chance.
#pragma once

#include "certify/ridge/witness/search_problem.hpp"

namespace kinkbound::witness {

/// A point in the steepest cell, as seen along the kink's own directions, on a line that crosses
/// it. The line passes by `near` if it can.
Vector probe_kink(const SearchProblem& problem, const Kink& kink, const Vector& near);

/// On a ball or the sphere, a point just beyond both this kink and the other one that adds most to
/// it, as seen from the centre; or an empty vector. Two remote caps may share only a sliver.
Vector probe_overlap(const SearchProblem& problem, const Kink& kink, const Vector& anywhere);

}  // namespace kinkbound::witness
