#include "analysis/neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/blas.hpp"
#include "base/interrupt.hpp"
#include "base/random.hpp"

namespace kinkbound::analysis {
namespace {

constexpr Index kMostRowsInOneList = 8192;
constexpr Index kLeafRows = 256;
constexpr int kProjectionTrees = 4;

/// Halves every list at the median of one column of `heights`, column after column.
void add_leaves(const Matrix& heights, std::vector<std::vector<Index>>& lists) {
  std::vector<Index> order(heights.rows());
  std::iota(order.begin(), order.end(), 0);
  const auto edge = [&](Index part, Index level) {
    return order.begin() + (part * heights.rows() >> level);
  };
  const Index levels = heights.cols();
  for (Index level = 0; level < levels; ++level) {
    for (Index part = 0; part < Index{1} << level; ++part) {
      std::ranges::nth_element(edge(part, level), edge(2 * part + 1, level + 1),
                               edge(part + 1, level), {},
                               [&](Index row) { return std::pair(heights(row, level), row); });
    }
  }
  for (Index part = 0; part < Index{1} << levels; ++part) {
    std::ranges::sort(lists.emplace_back(edge(part, levels), edge(part + 1, levels)));
  }
}

}  // namespace

std::vector<std::vector<Index>> neighbourhoods(const Matrix& rows, bool up_to_sign,
                                               RunMonitor& monitor) {
  std::vector<std::vector<Index>> lists;
  if (rows.rows() <= kMostRowsInOneList) {
    add_leaves(Matrix(rows.rows(), 0), lists);
    return lists;
  }
  Index levels = 0;
  while (rows.rows() >> levels > kLeafRows) {
    ++levels;
  }
  Random random(0);
  Matrix directions(rows.cols(), levels);
  for (int tree = 0; tree < kProjectionTrees; ++tree) {
    throw_if_stopped(monitor);
    std::generate_n(directions.data(), directions.size(), [&] { return random.normal(); });
    const auto height = [&](double value) {
      const double ordered = std::isnan(value) ? 0 : value;
      return up_to_sign ? std::abs(ordered) : ordered;
    };
    add_leaves(product(rows, directions).unaryExpr(height), lists);
  }
  return lists;
}

}  // namespace kinkbound::analysis
