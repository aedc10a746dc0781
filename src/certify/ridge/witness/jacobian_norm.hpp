// The operator norm of the Jacobian at a point.
#pragma once

#include "certify/ridge/witness/search_problem.hpp"

namespace kinkbound::witness {

/// A point with the direction that its Jacobian J stretches most: value = <p, J q>. On the sphere
/// q is tangent.
struct Candidate {
  Vector x;
  Vector z;  ///< rows * x
  Vector slopes;
  Vector p;
  Vector q;
  double value = 0;
};

/// `guess`, which may be empty, is a start for p. If the value is clearly under `floor`, it is
/// rough and the directions are too.
Candidate candidate_at(const SearchProblem& problem, Vector x, const Vector& guess,
                       double floor = 0);

}  // namespace kinkbound::witness
