// The loops of the low-rank iteration that are not matrix products.
#pragma once

#include "base/blas.hpp"
#include "model/sparse_rows.hpp"

namespace kinkbound {

/// Rounds `size` doubles to floats, and returns the sum of their squares.
float copy_as_float(float* to, const double* from, Index size);
/// The same for a sparse row, which is added to `to`.
float copy_as_float(SparseRows<float>& to, SparseRow from);

/// matrix += factor * left * right'.
void add_outer_product(FloatMatrix& matrix, double factor, const double* left, const double* right);

/// squares[j] = |row j of image|^2 + floors[j]. Rows and columns number multiples of kLanes.
void row_squares(const FloatMatrix& image, Index rows, const float* floors, float* squares);

/// mixed_j = middles_j * other_j + half_ranges_j * sqrt(other_squares_j / own_squares_j) * own_j.
struct MixTerms {
  const float* middles;
  const float* half_ranges;
  const float* own;
  const float* own_squares;
  const float* other;
  const float* other_squares;
};
void mix_images(const MixTerms& terms, Index rows, FloatMatrix& mixed);

/// (current, previous) = (current + momentum * (current - previous), current).
void extrapolate_values(float* current, float* previous, Index size, float momentum);

/// Scales to norm 1, and returns the norm. `size` is a multiple of kLanes. Zeros are replaced.
float normalise_values(float* values, Index size);

}  // namespace kinkbound
