#include "model/sparse_rows.hpp"

#include <algorithm>

#include "base/narrow.hpp"
#include "base/simd.hpp"

namespace kinkbound {
namespace {

using RowLanes [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;

const RowLanes* row_lanes(const float* values) { return reinterpret_cast<const RowLanes*>(values); }
RowLanes* row_lanes(float* values) { return reinterpret_cast<RowLanes*>(values); }

/// Dense products run about this many times faster for each entry.
constexpr Index kEntriesPerNonzero = 16;
constexpr Index kLeastSparseEntries = 1 << 14;

}  // namespace

std::optional<SparseRows<double>> sparse_if_faster(const Matrix& matrix) {
  if (matrix.size() < kLeastSparseEntries) {
    return std::nullopt;
  }
  SparseRows<double> sparse;
  sparse.reset(matrix.cols());
  for (Index j = 0; j < matrix.rows(); ++j) {
    for (Index k = 0; (k = next_nonzero(matrix, j, k)) < matrix.cols(); ++k) {
      sparse.add(k, matrix(j, k));
    }
    sparse.end_row();
    if (sparse.entry_count() > matrix.size() / kEntriesPerNonzero) {
      return std::nullopt;
    }
  }
  return sparse;
}

void add_outer_square(Matrix& gram, double factor, SparseRow row) {
  for (size_t i = 0; i < row.size(); ++i) {
    const double scaled_entry = factor * row[i].value;
    for (const auto& [column, value] : row.first(i + 1)) {
      gram(row[i].column, column) += scaled_entry * (factor * value);
    }
  }
}

KINKBOUND_VECTORISED void sparse_multiply(FloatMatrix& c, const SparseRows<float>& a,
                                          const FloatMatrix& b) {
  const Index parts = c.cols() / kLanes;
  RowLanes* to = row_lanes(c.data());
  const RowLanes* from = row_lanes(b.data());
  for (Index j = 0; j < a.rows(); ++j) {
    const auto row = a.row(j);
    for (Index part = 0; part < parts; ++part) {
      RowLanes sum = {};
      for (const auto& [column, value] : row) {
        sum += value * from[column * parts + part];
      }
      to[j * parts + part] = sum;
    }
  }
}

KINKBOUND_VECTORISED void sparse_multiply_transposed(FloatMatrix& c, const SparseRows<float>& a,
                                                     const FloatMatrix& b) {
  const Index parts = c.cols() / kLanes;
  std::fill_n(c.data(), a.cols() * c.cols(), 0.0F);
  RowLanes* to = row_lanes(c.data());
  const RowLanes* from = row_lanes(b.data());
  for (Index j = 0; j < a.rows(); ++j) {
    for (const auto [column, value] : a.row(j)) {
      for (Index part = 0; part < parts; ++part) {
        to[column * parts + part] += value * from[j * parts + part];
      }
    }
  }
}

}  // namespace kinkbound
