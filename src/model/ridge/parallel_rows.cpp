#include "model/ridge/parallel_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <unordered_map>

#include "model/exact.hpp"
#include "model/sparse_rows.hpp"

namespace kinkbound {
namespace {

// Division rounds correctly, so exact multiples have the same quotients to the last bit.
std::uint64_t direction_hash(const Matrix& matrix, Index row) {
  const Index first = leading_column(matrix, row);
  std::uint64_t hash = 0;
  for (Index k = first; k < matrix.cols(); k = next_nonzero(matrix, row, k + 1)) {
    const auto bits = std::bit_cast<std::uint64_t>(matrix(row, k) / matrix(row, first));
    hash = (std::rotl(hash, 23) ^ (bits + k)) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

bool exactly_parallel(const Matrix& matrix, Index one, Index other) {
  if (matrix.row(one) == matrix.row(other) || matrix.row(one) == -matrix.row(other)) {
    return true;
  }
  const Index first = leading_column(matrix, one);
  for (Index k = 0; k < matrix.cols(); ++k) {
    const double left[] = {matrix(one, k), -matrix(other, k)};
    const double right[] = {matrix(other, first), matrix(one, first)};
    if ((left[0] != 0 || left[1] != 0) && exact_dot(left, right, 2) != 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

Index leading_column(const Matrix& matrix, Index row) { return next_nonzero(matrix, row, 0); }

std::vector<std::vector<Index>> parallel_rows(const Matrix& matrix,
                                              const std::vector<Index>& candidates) {
  std::vector<std::vector<Index>> classes;
  std::unordered_map<std::uint64_t, std::vector<size_t>> classes_by_hash;
  for (const Index row : candidates) {
    std::vector<size_t>& alike = classes_by_hash[direction_hash(matrix, row)];
    const auto found = std::ranges::find_if(
        alike, [&](size_t index) { return exactly_parallel(matrix, classes[index][0], row); });
    if (found != alike.end()) {
      classes[*found].push_back(row);
    } else {
      alike.push_back(classes.size());
      classes.push_back({row});
    }
  }
  return classes;
}

}  // namespace kinkbound
