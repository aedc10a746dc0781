// All proofs round to nearest and add a-priori error bounds, which hold for any order of summation
// and with or without fused multiply-add.
#pragma once

#include <cmath>
#include <limits>

#include "kinkbound/question.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {

constexpr double kUnproved = std::numeric_limits<double>::infinity();
/// More than the error that underflow can add to any sum of products formed here.
constexpr double kUnderflow = 1e-280;

/// Bounds the relative error of a chain of `operations` roundings. It is twice the classical
/// constant, which also pays for rounding in the error term that it multiplies.
constexpr double chain_error(Index operations) {
  return static_cast<double>(operations + 4) * 0x1p-52;
}

/// Beyond the exact result of the one operation that gave `rounded`. Infinite if that is NaN.
inline double above(double rounded) {
  if (rounded == -kUnproved) {
    return std::numeric_limits<double>::lowest();
  }
  const double raised = rounded + (std::abs(rounded) * 0x1p-51 + 0x1p-1021);
  return raised < kUnproved ? raised : kUnproved;
}
inline double below(double rounded) { return -above(-rounded); }

/// At least the Euclidean norm.
inline double norm_above(const double* values, Index size) {
  double sum = 0;
  for (Index i = 0; i < size; ++i) {
    sum += values[i] * values[i];
  }
  return std::sqrt(sum + kUnderflow) * (1 + chain_error(size));
}

/// At least the sum of the sizes.
inline double sum_above(const double* values, Index size) {
  double sum = 0;
  for (Index i = 0; i < size; ++i) {
    sum += std::abs(values[i]);
  }
  return sum * (1 + chain_error(size));
}

/// At least the norm. NaN if an entry is.
inline double length_above(const Vector& values, Norm norm) {
  const double sum = sum_above(values.data(), values.size());
  if (norm == Norm::l1 || !(sum > 0 && sum < kUnproved)) {
    return sum;
  }
  const double largest = largest_entry(values.cwiseAbs());
  if (norm == Norm::linf) {
    return largest;
  }
  const Vector shares = values / largest;
  return above(largest * norm_above(shares.data(), shares.size()) * (1 + chain_error(0)));
}

}  // namespace kinkbound::proof
