// Passes over matrices that outgrow the cache, where faults and single threads would otherwise take
// as long as the products between them.
#pragma once

#include <cstddef>

#include "base/parallel.hpp"

namespace kinkbound {

/// A hint for memory that is not yet written, and will be in full. Small blocks are left alone.
void prefer_huge_pages(void* start, std::size_t bytes);

/// `parallel_ranges` for work that touches so many entries once.
template <typename Share>
void parallel_passes(std::ptrdiff_t count, std::ptrdiff_t entries, const Share& share) {
  constexpr double kEntriesPerOperation = 4;
  parallel_ranges(count, static_cast<double>(entries) / kEntriesPerOperation, std::cref(share));
}

/// Calls task(row) for each row, on several threads if that pays.
template <typename Dense, typename Task>
void for_each_row(const Dense& matrix, const Task& task) {
  parallel_passes(matrix.rows(), matrix.size(), [&](std::ptrdiff_t begin, std::ptrdiff_t end) {
    for (std::ptrdiff_t row = begin; row < end; ++row) {
      task(row);
    }
  });
}

/// Resizes the matrix, and calls fill(row), which must write all of that row.
template <typename Dense, typename Fill>
void fill_rows(Dense& matrix, std::ptrdiff_t rows, std::ptrdiff_t cols, const Fill& fill) {
  matrix.resize(rows, cols);
  prefer_huge_pages(matrix.data(), matrix.size() * sizeof(typename Dense::Scalar));
  for_each_row(matrix, fill);
}

template <typename Dense>
void set_zero(Dense& matrix, std::ptrdiff_t rows, std::ptrdiff_t cols) {
  fill_rows(matrix, rows, cols, [&](std::ptrdiff_t row) { matrix.row(row).setZero(); });
}

}  // namespace kinkbound
