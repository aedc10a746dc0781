// Proved bounds on the largest singular value of a matrix.
#pragma once

#include "base/blas.hpp"

namespace kinkbound::proof {

class SpectralNorm {
 public:
  /// Entries should be at most 1e100 in size. The matrix is not needed afterwards.
  SpectralNorm(View<const double> matrix, double safety_factor);

  /// True only if the norm is at most this.
  bool at_most(double bound);
  /// A bound that is as a rule within 1e-7 of the norm, or 1e-4 for a large matrix. May be
  /// infinite.
  double tight_bound();

 private:
  [[nodiscard]] double estimate() const;

  double safety_factor_;
  /// Of the shorter side: its lower triangle, and a bound on the norm of its error.
  Matrix gram_;
  double error_;
  Matrix difference_;
};

}  // namespace kinkbound::proof
