// Matrix-vector products, for which BLAS's matrix product is too slow, and norms.
#pragma once

#include "kinkbound/matrix.hpp"
#include "model/dual_norm.hpp"
#include "model/ridge/ridge_form.hpp"

namespace kinkbound::witness {

/// matrix * vector.
Vector times(const Matrix& matrix, const Vector& vector);
/// The same with each entry times a factor. Rows whose factor is 0 are not read.
Vector times(Vector factors, const Matrix& matrix, const Vector& vector);
/// matrix' * weights.
Vector combine(const Matrix& matrix, const Vector& weights);

Vector times(const SparseRows<double>& matrix, const Vector& vector);
Vector combine(const SparseRows<double>& matrix, const Vector& weights);
/// The same for the form's rows, dense or sparse.
Vector times_rows(const RidgeForm& form, const Vector& vector);
Vector combine_rows(const RidgeForm& form, const Vector& weights);

/// Safe from overflow and underflow.
double length(const Vector& vector, Norm norm = Norm::l2);
/// The vector of length 1 in `norm` whose product with `gradient` is greatest.
Vector steepest(const Vector& gradient, Norm norm = Norm::l2);

}  // namespace kinkbound::witness
