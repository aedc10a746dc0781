#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {

Vector middles_of(std::span<const Interval> ranges) {
  Vector middles(ranges.size());
  for (Index j = 0; j < middles.size(); ++j) {
    middles[j] = is_bounded(ranges[j]) ? rough(ranges[j]) : 0;
  }
  return middles;
}

Ball ball_around(Vector center, std::span<const Interval> ranges) {
  const Vector reaches =
      Vector::NullaryExpr(center.size(), [&](Index k) { return reach_from(center[k], ranges[k]); });
  return {std::move(center), length_above(reaches, Norm::l2)};
}

LinearOperator sums_of_runs(const Vector& weights, Index group, Index rows) {
  SparseRows<double> sums;
  sums.reset(weights.size());
  for (Index row = 0; row < rows; ++row) {
    for (Index j = row * group; j < smaller((row + 1) * group, weights.size()); ++j) {
      if (weights[j] != 0) {
        sums.add(j, weights[j]);
      }
    }
    sums.end_row();
  }
  return LinearOperator::sparse(std::move(sums));
}

LinearOperator spread_over_runs(const Vector& weights, Index group) {
  SparseRows<double> rows;
  rows.reset(weights.size() / group);
  for (Index j = 0; j < weights.size(); ++j) {
    if (weights[j] != 0) {
      rows.add(j / group, weights[j]);
    }
    rows.end_row();
  }
  return LinearOperator::sparse(std::move(rows));
}

Vector firsts_of_runs(Index size, Index group) {
  return Vector::NullaryExpr(size, [&](Index j) { return j % group == 0 ? 1.0 : 0.0; });
}

}  // namespace kinkbound::proof
