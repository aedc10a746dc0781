// The matrices whose norm one tree bounds: skip + sum_j slope_j * b_j * a_j'.
#pragma once

#include <memory>

#include "model/ridge/ridge_form.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

struct Factors {
  /// Ridges x a_size and ridges x b_size. They may point into the form.
  std::shared_ptr<const Matrix> a;
  std::shared_ptr<const Matrix> b;
  /// b_size x a_size, or empty.
  Matrix skip;
  /// If set, b_size is 1 and the norm is the sum of sizes. Otherwise it is the 2-norm.
  bool summed = false;
  /// At least |a_j|, in that norm; summed factors share them. For the 2-norm, also |b_j|.
  std::shared_ptr<const Vector> a_norms;
  Vector b_norms;
  /// Bounds what all rounding, in the form and in a computed Jacobian, does to the norm.
  double slack = 0;
  /// Points into the form if `a` is its rows and they are sparse.
  const SparseRows<double>* sparse_a = nullptr;

  [[nodiscard]] Index a_size() const { return a->cols(); }
  [[nodiscard]] Index b_size() const { return b->cols(); }
  /// At least |a_j| |b_j|.
  [[nodiscard]] double strength(Index j) const {
    return (*a_norms)[j] * (summed ? sum_above(&(*b)(j, 0), 1) : b_norms[j]) * (1 + chain_error(2));
  }
};

/// For the 2-norm. With `shrink`, a side that has far more dimensions than there are ridges is
/// replaced by a triangular factor whose Gram matrix provably dominates its own. The side is then
/// that factor times a contraction, so a bound that holds for the factor holds for the side.
Factors euclidean_factors(const RidgeForm& form, bool shrink);

/// The inf-norm is the largest sum along a row of the Jacobian, and the 1-norm along a column: one
/// Factors for each row or column.
std::vector<Factors> summed_factors(const RidgeForm& form, Norm norm);

}  // namespace kinkbound::proof
