// The checker of the data floor. A flow puts a vector p on each of some pairs of rows, and r is the
// net outflow at each row. Every L-Lipschitz f has
//
//     <r, f>  =  sum <p, f(x_i) - f(x_j)>  <=  L sum |p| |x_i - x_j|.
//
// If f has a mean squared error of at most E over n label values y, Cauchy-Schwarz gives
// <r, f> >= <r, y> - |r| sqrt(n E). The quotient of the two bounds L from below. It is evaluated in
// exact rationals, with every square root rounded up.
//
// Where inputs are equal, y holds their mean label, their outflow is shared evenly, and their
// summed squared deviation from that mean is taken off n E. By convex duality the best flow gives
// the least constant of any fit on the rows, which by Kirszbraun's theorem extends to all of space.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/exact.hpp"

namespace kinkbound::proof {

/// With fewer pairs than this, every net outflow is a whole number that a double holds.
constexpr Index kMostFlowPairs = Index{1} << 22;

/// Untrusted. Its scale does not matter.
struct Flow {
  /// Indices into `FlowChecker::groups()`.
  std::vector<std::array<Index, 2>> pairs;
  /// For each pair, one amount for each label column, from its first group to its second.
  std::vector<std::int32_t> amounts;
};

/// value * 2^exponent.
struct Length {
  double value = 0;
  int exponent = 0;
};

/// |a - b| within a relative chain_error(size), at any scale.
Length distance_between(const double* a, const double* b, Index size);

/// The matrices must be finite, and outlive the checker.
class FlowChecker {
 public:
  FlowChecker(const Matrix& inputs, const Matrix& labels, double mse);

  /// The rows, gathered by equal inputs, in the order of their first appearance.
  [[nodiscard]] const std::vector<std::vector<Index>>& groups() const { return groups_; }
  /// The summed squared error that is left once each group is fitted by its mean label.
  /// Negative if no function has the wanted error.
  [[nodiscard]] const Rational& spare_error() const { return spare_error_; }
  /// At most the Lipschitz constant of any function with the wanted error.
  [[nodiscard]] double floor(const Flow& flow) const;

 private:
  [[nodiscard]] Rational scatter(const std::vector<Index>& group) const;

  const Matrix& inputs_;
  const Matrix& labels_;
  std::vector<std::vector<Index>> groups_;
  Rational spare_error_;
};

}  // namespace kinkbound::proof
