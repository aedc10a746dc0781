#include "proof/couplings/plane.hpp"

#include "proof/arithmetic/interval_arithmetic.hpp"

namespace kinkbound::proof {

Plane::Plane(Index size, Index group)
    : group_(group),
      rows_(size),
      collected_(Vector::Zero(size)),
      offsets_(size, kWholeLine),
      radii_(Vector::Zero(size / group)) {}

void Plane::collect(Index run, const Vector& weights) {
  collected_.segment(run * group_, group_) = weights;
}

void Plane::set_row(Index entry, Row row, Interval at_center, Interval remainder) {
  rows_[entry] = std::move(row);
  offsets_[entry] = at_center + remainder;
}

void Plane::set_level_row(Index entry, Interval values) {
  rows_[entry] = {};
  offsets_[entry] = values;
}

// Three errors are each a small share of |M| (|u| + |center|): that of M itself, that of
// M * center, and that of the coefficients which `substitute` will compute.
void Plane::finish(std::span<const Interval> ranges, const Vector& center, Index longest_chain) {
  const Index size = std::ssize(rows_);
  const Index runs = radii_.size();
  const double share = 8 * tolerance() + chain_error(longest_chain + 4 * size);
  const auto size_of = [&](Index k) { return magnitude(ranges[k]) + std::abs(center[k]); };
  SparseRows<double> direct;
  SparseRows<double> tilt;
  SparseRows<double> spread;
  SparseRows<double> collect;
  direct.reset(size);
  tilt.reset(size);
  spread.reset(runs);
  collect.reset(size);
  for (Index run = 0; run < runs; ++run) {
    double collected = 0;
    double collected_size = 0;
    for (Index k = run * group_; k < (run + 1) * group_; ++k) {
      if (collected_[k] != 0) {
        collect.add(k, collected_[k]);
        collected += collected_[k] * center[k];
        collected_size += std::abs(collected_[k]) * size_of(k);
      }
    }
    collect.end_row();
    for (Index j = run * group_; j < (run + 1) * group_; ++j) {
      double at_center = 0;
      double terms = 0;
      if (rows_[j].spread != 0) {
        spread.add(run, rows_[j].spread);
        at_center = rows_[j].spread * collected;
        terms = std::abs(rows_[j].spread) * collected_size;
      }
      const auto take = [&](const auto& entries, SparseRows<double>& into) {
        double sum = 0;
        for (const auto& [k, weight] : entries) {
          into.add(k, weight);
          sum += weight * center[k];
          terms += std::abs(weight) * size_of(k);
        }
        into.end_row();
        return sum;
      };
      at_center += take(rows_[j].direct, direct);
      const double tilted = take(rows_[j].tilt, tilt);
      spread.end_row();
      if (rows_[j].spread != 0 || !rows_[j].direct.empty() || !rows_[j].tilt.empty()) {
        const double error = share * terms + kUnderflow;
        offsets_[j] = {(offsets_[j] - around(at_center - tilted, error)).low,
                       (offsets_[j] - around(at_center + tilted, error)).high};
        level_ = false;
      }
      level_ = level_ && is_bounded(offsets_[j]);
    }
  }
  rows_ = {};
  if (spread.entry_count() > 0) {
    spread_ = LinearOperator::sparse(std::move(spread));
    collect_ = LinearOperator::sparse(std::move(collect));
  }
  if (tilt.entry_count() > 0) {
    tilt_ = LinearOperator::sparse(std::move(tilt));
  }
  direct_ = LinearOperator::sparse(std::move(direct));
}

void Plane::substitute(View<double> coefficients, double* offsets, double* sizes) const {
  const Index width = coefficients.cols;
  const Matrix given = Eigen::Map<const Matrix>(coefficients.data, coefficients.rows, width);
  for (Index j = 0; j < given.rows(); ++j) {
    const auto [low, high] = offsets_[j];
    for (Index c = 0; c < width && (low != 0 || high != 0); ++c) {
      const double coefficient = given(j, c);
      const double term = coefficient == 0 ? 0 : coefficient * (coefficient > 0 ? high : low);
      offsets[c] += term;
      sizes[c] += std::abs(term);
    }
  }
  for (Index run = 0; run < radii_.size(); ++run) {
    if (radii_[run] == 0) {
      continue;
    }
    Vector squares = Vector::Constant(width, kUnderflow);
    for (const auto& row : given.middleRows(run * group_, group_).rowwise()) {
      squares += row.cwiseAbs2().transpose();
    }
    for (Index c = 0; c < width; ++c) {
      const double term = radii_[run] * std::sqrt(squares[c]) * (1 + chain_error(group_));
      offsets[c] += term;
      sizes[c] += term;
    }
  }
  direct_->apply_transposed<double>(coefficients, given, false);
  if (tilt_) {
    tilt_->apply_transposed<double>(coefficients, Matrix(given.cwiseAbs()), true);
  }
  if (spread_) {
    Matrix collected(radii_.size(), width);
    spread_->apply_transposed<double>(collected, given, false);
    collect_->apply_transposed<double>(coefficients, collected, true);
  }
}

}  // namespace kinkbound::proof
