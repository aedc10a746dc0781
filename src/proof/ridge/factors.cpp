#include "proof/ridge/factors.hpp"

#include <optional>

#include "base/blas.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/ridge/region.hpp"

namespace kinkbound::proof {
namespace {

std::shared_ptr<const Matrix> borrowed(const Matrix& matrix) {
  return {std::shared_ptr<void>(), &matrix};
}

// Returns a triangular C with C C' >= R R' for R = [rows; extra], so |C'w| >= |R'w| for every w:
// the shift exceeds the errors of both the Gram matrix and its factorisation.
std::optional<Matrix> dominating_factor(const Matrix& rows, const Matrix& extra) {
  const Index count = rows.rows() + extra.rows();
  if (rows.rows() == 0 || 5 * count > 4 * rows.cols()) {
    return std::nullopt;
  }
  Matrix factor = Matrix::Zero(count, count);
  add_gram(factor.topLeftCorner(rows.rows(), rows.rows()), rows);
  if (extra.size() > 0) {
    multiply(factor.bottomLeftCorner(extra.rows(), rows.rows()), extra, transposed(rows));
    add_gram(factor.bottomRightCorner(extra.rows(), extra.rows()), extra);
  }
  factor.diagonal().array() += 2 * chain_error(rows.cols() + count) * factor.trace() + kUnderflow;
  return cholesky(factor) ? std::optional(std::move(factor)) : std::nullopt;
}

/// `skip` has one column for each column of `side`.
void shrink_side(std::shared_ptr<const Matrix>& side, Matrix& skip) {
  if (const std::optional<Matrix> factor = dominating_factor(*side, skip)) {
    skip = skip.size() > 0 ? Matrix(factor->bottomRows(skip.rows())) : Matrix();
    side = std::make_shared<const Matrix>(factor->topRows(side->rows()));
  }
}

Vector row_norms_above(const Matrix& matrix, bool summed) {
  Vector norms(matrix.rows());
  for (Index j = 0; j < matrix.rows(); ++j) {
    norms[j] = (summed ? sum_above : norm_above)(&matrix(j, 0), matrix.cols());
  }
  return norms;
}

void measure(Factors& factors, const Region& root) {
  const RidgeForm& form = root.form();
  if (form.sparse_rows && factors.a.get() == &form.rows) {
    factors.sparse_a = &*form.sparse_rows;
  }
  if (form.size() == 0 && factors.skip.size() == 0) {
    return;
  }
  double mass = (factors.summed ? sum_above : norm_above)(factors.skip.data(), factors.skip.size());
  for (Index j = 0; j < form.size(); ++j) {
    const Interval& slope = root.ridges()[j].slope;
    mass += larger(-slope.low, slope.high) * factors.strength(j);
  }
  factors.slack = chain_error(form.size() + 16) * mass + kUnderflow;
}

}  // namespace

Factors euclidean_factors(const RidgeForm& form, bool shrink) {
  Factors factors{borrowed(form.rows), borrowed(form.outputs), form.skip, false, {}, {}};
  if (shrink) {
    shrink_side(factors.a, factors.skip);
    factors.skip.transposeInPlace();
    shrink_side(factors.b, factors.skip);
    factors.skip.transposeInPlace();
  }
  factors.a_norms = std::make_shared<const Vector>(row_norms_above(*factors.a, false));
  factors.b_norms = row_norms_above(*factors.b, false);
  measure(factors, Region(form));
  return factors;
}

std::vector<Factors> summed_factors(const RidgeForm& form, Norm norm) {
  const bool by_row = norm == Norm::linf;
  const Matrix& along = by_row ? form.rows : form.outputs;
  const Matrix& across = by_row ? form.outputs : form.rows;
  const Matrix skip = by_row ? form.skip : Matrix(form.skip.transpose());
  const auto a_norms = std::make_shared<const Vector>(row_norms_above(along, true));
  const Region root(form);
  std::vector<Factors> all;
  for (Index i = 0; i < across.cols(); ++i) {
    all.push_back({borrowed(along),
                   std::make_shared<const Matrix>(across.col(i)),
                   skip.size() > 0 ? Matrix(skip.row(i)) : Matrix(),
                   true,
                   a_norms,
                   {}});
    measure(all.back(), root);
  }
  return all;
}

}  // namespace kinkbound::proof
