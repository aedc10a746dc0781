// Farkas's lemma in exact arithmetic: half-spaces have no common interior if a combination of them
// with nonnegative weights is nowhere positive. Where planes meet in a point, are parallel or touch
// the ball, no rounded weights show that, so exact ones are solved for.
#pragma once

#include <vector>

#include "model/exact.hpp"

namespace kinkbound::proof {

/// The half-spaces <normal_i, x - center> + offsets[i] > 0, none of whose normals is 0.
struct ExactHalfspaces {
  /// The products of the normals. Only the upper triangle is read.
  std::vector<std::vector<Rational>> gram;
  std::vector<Rational> offsets;
  /// Approximate weights.
  std::vector<double> guesses;
};

/// True only if they share no point of the ball of this radius, or of R^d if it is 0.
bool share_no_point(const ExactHalfspaces& halfspaces, double radius);

}  // namespace kinkbound::proof
