// Loops over a batch, with one row an entry and one column a vector, in the widest vectors that the
// processor has.
#pragma once

#include "base/blas.hpp"
#include "base/simd.hpp"

namespace kinkbound {

/// One number for each column of a batch.
template <typename T>
using ColumnNumbers = Eigen::Array<T, 1, -1>;

/// Calls body(row, column, place in the batch). No column may write what another one uses.
template <typename T, typename Body>
[[gnu::flatten]] KINKBOUND_VECTORISED void for_each_entry(const MatrixOf<T>& batch, Index first_row,
                                                          Index last_row, Body body) {
  const Index width = batch.cols();
  for (Index row = first_row; row < last_row; ++row) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (Index column = 0; column < width; ++column) {
      body(row, column, row * width + column);
    }
  }
}

template <typename T, typename Body>
void for_each_entry(const MatrixOf<T>& batch, Body body) {
  for_each_entry(batch, 0, batch.rows(), body);
}

/// For each column, the sum of term(row, place in the batch).
template <typename T, typename Term>
ColumnNumbers<T> column_sums(const MatrixOf<T>& batch, Term term) {
  ColumnNumbers<T> sums = ColumnNumbers<T>::Zero(batch.cols());
  for_each_entry(batch, [term, sum = sums.data()](Index row, Index column, Index k) {
    sum[column] += term(row, k);
  });
  return sums;
}

template <typename T>
void scale_columns(MatrixOf<T>& batch, const ColumnNumbers<T>& factors) {
  for_each_entry(batch,
                 [entries = batch.data(), factor = factors.data()](
                     Index /*row*/, Index column, Index k) { entries[k] *= factor[column]; });
}

template <typename T>
void multiply_entries(MatrixOf<T>& batch, const MatrixOf<T>& factors) {
  for_each_entry(batch, [entries = batch.data(), factor = factors.data()](
                            Index /*row*/, Index /*column*/, Index k) { entries[k] *= factor[k]; });
}

}  // namespace kinkbound
