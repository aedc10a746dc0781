// Estimates the largest singular value of a linear map from below, by Golub-Kahan
// bidiagonalisation. Products with the map and its transpose alternate, and the lengths that they
// add make a tridiagonal matrix with a zero diagonal, whose largest eigenvalue is the estimate.
#pragma once

#include <functional>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

/// The product of a vector with the map, or with its transpose.
using LinearMap = std::function<Vector(const Vector&, bool transposed)>;

struct SpectralSearch {
  /// It ends once a product raises the estimate by less than this share.
  double tolerance;
  /// At most 500.
  int most_products;
  /// It also ends once the norm is clearly under this.
  double floor = 0;
  bool wants_direction = false;
};

struct SpectralEstimate {
  double norm = 0;
  /// If wanted: a unit vector, of the start's size, that the map stretches by about `norm`.
  Vector direction;
};

/// `start` has length 1. A singular vector that is orthogonal to it is missed.
SpectralEstimate estimate_spectral_norm(const LinearMap& map, Vector start,
                                        const SpectralSearch& search);

}  // namespace kinkbound
