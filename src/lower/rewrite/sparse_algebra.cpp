#include "lower/rewrite/sparse_algebra.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/require.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::rewrite {

double exact_sum(double left, double right, bool& rounded) {
  const double sum = left + right;
  rounded = rounded || sum - left != right || sum - right != left;
  return sum;
}

Vector applied(const LinearOperator& step, const Vector& x, bool& rounded) {
  Vector result = Vector::Zero(step.rows());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double value) {
      rounded = rounded || std::fma(value, x[column], -value * x[column]) != 0;
      result[row] = exact_sum(result[row], value * x[column], rounded);
    });
  }
  return result;
}

LinearOperator combined(const LinearOperator& combination, std::span<const LinearOperator> steps,
                        bool& rounded) {
  SparseRows<double> rows;
  rows.reset(steps[0].cols());
  std::vector<std::pair<Index, double>> entries;
  for (Index row = 0; row < combination.rows(); ++row) {
    entries.clear();
    combination.for_each_in_row(row, [&](Index inner, double factor) {
      const LinearOperator& step = steps[inner / steps[0].rows()];
      step.for_each_in_row(inner % step.rows(), [&](Index column, double value) {
        entries.emplace_back(column, factor * value);
        rounded = rounded || std::fma(factor, value, -entries.back().second) != 0;
      });
    });
    std::ranges::stable_sort(entries, {}, &std::pair<Index, double>::first);
    for (auto next = entries.begin(); next != entries.end();) {
      auto [column, total] = *next;
      while (++next != entries.end() && next->first == column) {
        total = exact_sum(total, next->second, rounded);
      }
      if (total != 0) {
        rows.add(column, total);
      }
    }
    rows.end_row();
    require(rows.entry_count() <= kMostGraphValues,
            "in this form it is read only as a matrix of at most 2^26 weights");
  }
  return LinearOperator::sparse(std::move(rows));
}

LinearOperator summed(const LinearOperator& left, const LinearOperator& right, bool& rounded) {
  SparseRows<double> pairs;
  pairs.reset(2 * left.rows());
  for (Index row = 0; row < left.rows(); ++row) {
    pairs.add(row, 1);
    pairs.add(left.rows() + row, 1);
    pairs.end_row();
  }
  return combined(LinearOperator::sparse(std::move(pairs)), std::array{left, right}, rounded);
}

}  // namespace kinkbound::io::rewrite
