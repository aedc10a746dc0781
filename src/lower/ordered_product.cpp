// Compiled with -ffp-contract=off.
#include "lower/ordered_product.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound::io {
namespace {

// A block of b of this size stays in the second-level cache.
constexpr Index kBlockRows = 64;
constexpr Index kBlockColumns = 512;

KINKBOUND_VECTORISED void add_row_product(double* __restrict out, const double* factors,
                                          const double* __restrict b, Index stride, Index rows,
                                          Index columns) {
  Index k = 0;
  for (; k + 4 <= rows; k += 4, b += 4 * stride) {
    const double f0 = factors[k];
    const double f1 = factors[k + 1];
    const double f2 = factors[k + 2];
    const double f3 = factors[k + 3];
    for (Index j = 0; j < columns; ++j) {
      out[j] =
          out[j] + f0 * b[j] + f1 * b[stride + j] + f2 * b[2 * stride + j] + f3 * b[3 * stride + j];
    }
  }
  for (; k < rows; ++k, b += stride) {
    for (Index j = 0; j < columns; ++j) {
      out[j] += factors[k] * b[j];
    }
  }
}

}  // namespace

Matrix ordered_product(View<const double> a, View<const double> b) {
  Matrix result = Matrix::Zero(a.rows, b.cols);
  const double work = static_cast<double>(result.size()) * static_cast<double>(a.cols);
  parallel_ranges(a.rows, work, [&](Index begin, Index end) {
    for (Index j = 0; j < b.cols; j += kBlockColumns) {
      for (Index k = 0; k < b.rows; k += kBlockRows) {
        for (Index i = begin; i < end; ++i) {
          add_row_product(&result(i, j), a.data + i * a.stride + k, b.data + k * b.stride + j,
                          b.stride, std::min(kBlockRows, b.rows - k),
                          std::min(kBlockColumns, b.cols - j));
        }
      }
    }
  });
  return result;
}

}  // namespace kinkbound::io
