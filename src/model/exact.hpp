// Arithmetic with no rounding, and the way back to float64.
#pragma once

#include <gmpxx.h>

#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

using Rational = mpq_class;

/// The greatest double not above `value`, and the least not below it. May be infinite.
double round_down(const Rational& value);
double round_up(const Rational& value);
/// The nearer of those two, and infinite if either is.
double round_nearest(const Rational& value);
/// value * 2^exponent.
Rational scaled(const Rational& value, long exponent);

/// An exact number with a double beside it for fast tests.
struct Rounded {
  Rounded() = default;
  explicit Rounded(Rational value);

  Rational exact;
  /// Always finite: beyond 1e100 in size it is cut off, and `error` is infinite.
  double near = 0;
  /// At least |exact - near|.
  double error = 0;
};

/// The sum of a[i] * b[i], for finite entries.
Rational exact_dot(const double* a, const double* b, Index size);

/// matrix * vector, on the thread budget.
std::vector<Rational> exact_product(const Matrix& matrix, const std::vector<Rational>& vector);

}  // namespace kinkbound
