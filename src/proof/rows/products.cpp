#include "proof/rows/products.hpp"

namespace kinkbound::proof {
namespace {

void add_row_products(Matrix& out, const LinearOperator& step, const Matrix& in, bool transpose) {
  if (out.size() == 0 || in.size() == 0) {
    return;
  }
  if (step.kind() == LinearOperator::Kind::identity) {
    out += in;
  } else if (step.kind() == LinearOperator::Kind::dense) {
    const View<const double> weight(step.weight());
    multiply(out, in, transpose ? weight : weight.t(), 1, 1);
  } else {
    const Matrix columns = in.transpose();
    Matrix result(out.cols(), out.rows());
    if (transpose) {
      step.apply_transposed<double>(result, columns, false);
    } else {
      step.apply<double>(result, columns, false);
    }
    out += result.transpose();
  }
}

}  // namespace

void add_applied(Matrix& out, const LinearOperator& step, const Matrix& in) {
  add_row_products(out, step, in, false);
}

void add_pulled_back(Matrix& out, const LinearOperator& step, const Matrix& in) {
  add_row_products(out, step, in, true);
}

LinearOperator absolute_step(const LinearOperator& step) {
  using Kind = LinearOperator::Kind;
  if (step.kind() == Kind::identity) {
    return step;
  }
  if (step.kind() == Kind::dense) {
    return LinearOperator::dense(Matrix(step.weight().cwiseAbs()));
  }
  if (step.is_convolution()) {
    return (step.kind() == Kind::convolution
                ? LinearOperator::convolution
                : LinearOperator::transposed_convolution)(step.shape(), step.weight().cwiseAbs());
  }
  SparseRows<double> rows;
  rows.reset(step.cols());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row,
                         [&](Index column, double value) { rows.add(column, std::abs(value)); });
    rows.end_row();
  }
  return LinearOperator::sparse(std::move(rows));
}

}  // namespace kinkbound::proof
