#include "certify/vectors.hpp"

#include <array>
#include <cmath>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound::witness {
namespace {

constexpr Index kDotLanes = 8;

// Multiplies each entry of `result` by the product of its row with `vector`.
KINKBOUND_VECTORISED void dot_rows(double* __restrict result, const double* rows, Index count,
                                   const double* vector, Index size) {
  for (Index j = 0; j < count; ++j) {
    if (result[j] == 0) {
      continue;
    }
    const double* row = rows + j * size;
    std::array<double, kDotLanes> sums{};
    Index i = 0;
    for (; i + kDotLanes <= size; i += kDotLanes) {
#pragma GCC unroll 1
      for (Index lane = 0; lane < kDotLanes; ++lane) {
        sums[lane] += row[i + lane] * vector[i + lane];
      }
    }
    double sum =
        ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
    for (; i < size; ++i) {
      sum += row[i] * vector[i];
    }
    result[j] *= sum;
  }
}

KINKBOUND_VECTORISED void add_rows(double* __restrict result, Index size, const double* rows,
                                   Index stride, const double* weights, Index count) {
  for (Index j = 0; j < count; ++j) {
    const double weight = weights[j];
    if (weight != 0) {
      for (Index i = 0; i < size; ++i) {
        result[i] += weight * rows[j * stride + i];
      }
    }
  }
}

}  // namespace

Vector times(const Matrix& matrix, const Vector& vector) {
  return times(Vector::Ones(matrix.rows()), matrix, vector);
}

Vector times(Vector factors, const Matrix& matrix, const Vector& vector) {
  Vector result = std::move(factors);
  if (matrix.cols() == 1) {
    result.array() *= Eigen::Map<const Vector>(matrix.data(), matrix.rows()).array() * vector[0];
    return result;
  }
  const auto share = [&](Index begin, Index end) {
    dot_rows(result.data() + begin, matrix.data() + begin * matrix.cols(), end - begin,
             vector.data(), matrix.cols());
  };
  parallel_ranges(matrix.rows(), static_cast<double>(matrix.size()), std::cref(share));
  return result;
}

Vector combine(const Matrix& matrix, const Vector& weights) {
  Vector result = Vector::Zero(matrix.cols());
  if (matrix.cols() == 1) {
    result[0] = 1;
    dot_rows(result.data(), matrix.data(), 1, weights.data(), matrix.rows());
    return result;
  }
  const auto share = [&](Index begin, Index end) {
    add_rows(result.data() + begin, end - begin, matrix.data() + begin, matrix.cols(),
             weights.data(), matrix.rows());
  };
  parallel_ranges(matrix.cols(), static_cast<double>(matrix.size()), std::cref(share));
  return result;
}

Vector times(const SparseRows<double>& matrix, const Vector& vector) {
  Vector result(matrix.rows());
  for (Index j = 0; j < matrix.rows(); ++j) {
    double sum = 0;
    for (const auto& [column, value] : matrix.row(j)) {
      sum += value * vector[column];
    }
    result[j] = sum;
  }
  return result;
}

Vector combine(const SparseRows<double>& matrix, const Vector& weights) {
  Vector result = Vector::Zero(matrix.cols());
  for (Index j = 0; j < matrix.rows(); ++j) {
    for (const auto& [column, value] : matrix.row(j)) {
      result[column] += weights[j] * value;
    }
  }
  return result;
}

Vector times_rows(const RidgeForm& form, const Vector& vector) {
  return form.sparse_rows ? times(*form.sparse_rows, vector) : times(form.rows, vector);
}

Vector combine_rows(const RidgeForm& form, const Vector& weights) {
  return form.sparse_rows ? combine(*form.sparse_rows, weights) : combine(form.rows, weights);
}

double length(const Vector& vector, Norm norm) {
  if (norm == Norm::l1 || vector.size() == 0) {
    return vector.cwiseAbs().sum();
  }
  if (norm == Norm::l2) {
    const double plain = vector.norm();
    if (plain > 1e-140 && plain < 1e140) {
      return plain;
    }
  }
  const double largest = vector.cwiseAbs().maxCoeff();
  return norm == Norm::linf || largest == 0 ? largest : largest * (vector / largest).norm();
}

Vector steepest(const Vector& gradient, Norm norm) {
  if (norm == Norm::linf) {
    return gradient.unaryExpr([](double entry) { return std::copysign(1.0, entry); });
  }
  const double size = length(gradient);
  if (norm == Norm::l2 && size > 0) {
    return gradient / size;
  }
  Index largest = 0;
  gradient.cwiseAbs().maxCoeff(&largest);
  Vector corner = Vector::Zero(gradient.size());
  corner[largest] = std::copysign(1.0, gradient[largest]);
  return corner;
}

}  // namespace kinkbound::witness
