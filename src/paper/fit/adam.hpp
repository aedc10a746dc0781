#pragma once

#include "base/blas.hpp"

namespace kinkbound::fitting {

/// Kingma and Ba's optimiser, for one array of parameters.
class Adam {
 public:
  /// `square_decay` is their beta_2; beta_1 is 0.9.
  Adam(Index size, float square_decay)
      : square_decay_(square_decay),
        mean_(FloatVector::Zero(size)),
        square_(FloatVector::Zero(size)) {}

  void step(float* values, const float* gradient, float rate);

 private:
  float square_decay_;
  FloatVector mean_;
  FloatVector square_;
  /// The weights that the zero start still has in the two averages.
  double mean_bias_ = 1;
  double square_bias_ = 1;
};

}  // namespace kinkbound::fitting
