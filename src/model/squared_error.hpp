// Squared errors, as means over rows and columns.
#pragma once

#include "kinkbound/matrix.hpp"

namespace kinkbound {

inline double mean_square_error(const Matrix& outputs, const Matrix& targets) {
  return (outputs - targets).squaredNorm() / static_cast<double>(targets.size());
}

inline double mean_variance(const Matrix& targets) {
  const Matrix means = targets.colwise().mean();
  return (targets.rowwise() - means.row(0)).squaredNorm() / static_cast<double>(targets.size());
}

}  // namespace kinkbound
