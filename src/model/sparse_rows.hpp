// Matrices that are nearly all zeros, as a convolution's are. A product here is the dense one less
// its terms that are exactly 0, so bounds on the rounding of the dense one hold for it too.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/blas.hpp"

namespace kinkbound {

template <typename T>
class SparseRows {
 public:
  struct Entry {
    std::int32_t column;
    T value;
  };

  /// Leaves no rows, and keeps the storage.
  void reset(Index cols) {
    cols_ = cols;
    starts_.resize(1);
    entries_.clear();
  }
  /// Adds to the row that is being written. Columns must increase.
  void add(Index column, T value) {
    entries_.push_back({static_cast<std::int32_t>(column), value});
  }
  void end_row() { starts_.push_back(entry_count()); }

  [[nodiscard]] Index rows() const { return std::ssize(starts_) - 1; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] Index entry_count() const { return std::ssize(entries_); }
  [[nodiscard]] std::span<const Entry> row(Index j) const {
    return {entries_.data() + starts_[j], entries_.data() + starts_[j + 1]};
  }

 private:
  Index cols_ = 0;
  std::vector<Index> starts_{0};
  std::vector<Entry> entries_;
};

using SparseRow = std::span<const SparseRows<double>::Entry>;

/// The first column from `column` on where the row is not 0, or the number of columns.
inline Index next_nonzero(const Matrix& matrix, Index row, Index column) {
  constexpr Index kRun = 16;
  const double* values = matrix.data() + row * matrix.cols();
  const auto zeros_ahead = [&] {
    std::uint64_t bits = 0;
    for (Index k = 0; k < kRun; ++k) {
      bits |= std::bit_cast<std::uint64_t>(values[column + k]);
    }
    return bits << 1 == 0;
  };
  while (column + kRun <= matrix.cols() && values[column] == 0 && zeros_ahead()) {
    column += kRun;
  }
  while (column < matrix.cols() && values[column] == 0) {
    ++column;
  }
  return column;
}

/// The nonzero entries, if they are so few that products with them beat dense ones.
std::optional<SparseRows<double>> sparse_if_faster(const Matrix& matrix);

/// matrix += (factor * left) * right'.
template <typename T>
void add_outer_product(MatrixOf<T>& matrix, double factor, const double* left, SparseRow right) {
  for (Index i = 0; i < matrix.rows(); ++i) {
    const double scale = factor * left[i];
    for (const auto& [column, value] : right) {
      matrix(i, column) += static_cast<T>(scale * value);
    }
  }
}

/// The lower triangle of gram += (factor * row) * (factor * row)'.
void add_outer_square(Matrix& gram, double factor, SparseRow row);

/// c = a * b and c = a' * b. The columns of b and c number a multiple of kLanes. Rows of c past the
/// product's are left alone.
void sparse_multiply(FloatMatrix& c, const SparseRows<float>& a, const FloatMatrix& b);
void sparse_multiply_transposed(FloatMatrix& c, const SparseRows<float>& a, const FloatMatrix& b);

}  // namespace kinkbound
