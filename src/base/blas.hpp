// Large dense products through BLAS, shared out over the thread budget. All matrices are row-major.
#pragma once

#include "kinkbound/matrix.hpp"

namespace kinkbound {

template <typename T>
using MatrixOf = Eigen::Matrix<T, -1, -1, Eigen::RowMajor | Eigen::DontAlign>;
using FloatMatrix = MatrixOf<float>;
using FloatVector = Eigen::Matrix<float, -1, 1, Eigen::ColMajor | Eigen::DontAlign>;

template <typename M, typename T>
concept RowMajorOf = std::remove_cvref_t<M>::IsRowMajor != 0 &&
                     std::is_same_v<const typename std::remove_cvref_t<M>::Scalar, const T>;

/// A block of a row-major matrix, perhaps read as its transpose.
template <typename T>
struct View {
  T* data;
  Index rows;
  Index cols;
  Index stride;
  bool transposed = false;

  View(T* first, Index row_count, Index col_count, Index row_stride)
      : data(first), rows(row_count), cols(col_count), stride(row_stride) {}
  template <RowMajorOf<T> M>
  View(M&& matrix)  // NOLINT: implicit by design
      : View(matrix.data(), matrix.rows(), matrix.cols(), matrix.outerStride()) {}

  [[nodiscard]] View t() const {
    View flipped = *this;
    std::swap(flipped.rows, flipped.cols);
    flipped.transposed = !transposed;
    return flipped;
  }
  [[nodiscard]] View row_range(Index begin, Index end) const {
    View part = *this;
    part.data += transposed ? begin : begin * stride;
    part.rows = end - begin;
    return part;
  }
  [[nodiscard]] View col_range(Index begin, Index end) const {
    return t().row_range(begin, end).t();
  }
};

template <typename M>
auto transposed(const M& matrix) {
  return View<const typename M::Scalar>(matrix).t();
}

/// c = alpha * a * b + beta * c.
void multiply(View<double> c, View<const double> a, View<const double> b, double alpha = 1,
              double beta = 0);
void multiply(View<float> c, View<const float> a, View<const float> b, float alpha = 1,
              float beta = 0);

/// y = a * x, or y += a * x, on one thread.
void multiply_vector(double* y, View<const double> a, const double* x, bool add);
void multiply_vector(float* y, View<const float> a, const float* x, bool add);

Matrix product(View<const double> a, View<const double> b);

/// The lower triangle of c becomes alpha * a * a' + beta * c. The upper triangle is left alone.
void add_gram(View<double> c, View<const double> a, double alpha = 1, double beta = 1);

/// Overwrites the lower triangle of a symmetric matrix with its Cholesky factor. False if a pivot
/// is not positive and finite.
bool cholesky(View<double> matrix);

/// b = b * inverse(factor), for a lower triangular `factor` or its transpose.
void solve_right(View<double> b, View<const double> factor);

}  // namespace kinkbound
