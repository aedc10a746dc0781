// Proved bounds on how far a change of weights moves a network's outputs.
#pragma once

#include "kinkbound/domain.hpp"
#include "model/exact.hpp"

namespace kinkbound::proof {

/// The bound constant + per_norm * |x|. Its arithmetic rounds up, and keeps 0 exact.
struct ValueChange {
  double constant = 0;
  double per_norm = 0;

  void add(const ValueChange& other, double factor = 1);
  /// The least T with which the bound is at most T * (1 + |x|).
  [[nodiscard]] double size() const;
};

/// Bounds |<row, x> + bias| on `domain`, which is written out, even if each of these numbers has
/// been rounded once.
ValueChange affine_extent(const Domain& domain, const double* row, Index size, double bias);

/// Bounds |x| on `domain`.
ValueChange norm_extent(const Domain& domain);

/// Rounds exact numbers to the nearest doubles, and keeps a bound on the Euclidean norm of all
/// the errors.
class Rounder {
 public:
  /// Throws InputError if the number is beyond the range of float64.
  double operator()(const Rational& value);
  [[nodiscard]] double error() const;

 private:
  std::vector<double> errors_;
};

/// Throws InputError unless `finite`.
void require_in_range(bool finite);

}  // namespace kinkbound::proof
