#pragma once

#include "proof/graph/problem.hpp"

namespace kinkbound::proof {

/// How far from 0 some entries of a node's pre-activation stay on all of R^d, where they are affine
/// in the inputs.
class AffineDistance {
 public:
  AffineDistance(const GraphProblem& problem, Index node, double safety_factor);

  /// At most the 2-norm of those entries. It is 0 if they are not affine.
  [[nodiscard]] double of_run(Index first, Index size) const;

 private:
  double safety_factor_;
  /// The pre-activation is `map_` times (x, 1). Empty if it is not affine.
  Matrix map_;
  /// For each row, at least the sum of its entries' errors.
  Vector errors_;
};

}  // namespace kinkbound::proof
