// From a steep point to a pair of doubles that keeps its slope.
#pragma once

#include "certify/ridge/witness/jacobian_norm.hpp"

namespace kinkbound::witness {

struct SteepPair {
  Witness points;
  double slope = 0;
};

/// The mean slope of a ridge from z to z + step.
double mean_slope(const SearchProblem& problem, Index ridge, double z, double step);

/// The slope between two points, less an estimate of what rounding can have added. 0 if they are
/// equal, or not both in the domain.
double pair_slope(const SearchProblem& problem, const Witness& points);

/// A pair along candidate.q in the cell of `candidate`.
SteepPair pair_around(const SearchProblem& problem, const Candidate& candidate);

}  // namespace kinkbound::witness
