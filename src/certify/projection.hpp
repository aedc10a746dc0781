// The nearest point of a polyhedron, by the dual active-set method of Goldfarb and Idnani on a thin
// QR factorisation. Constraints are added one at a time, so a copy is a warm start.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

/// For arrays whose length is a multiple of 4.
double padded_dot(const double* a, const double* b, Index size);

class Projection {
 public:
  struct Active {
    std::int32_t name;
    double multiplier;
  };

  /// Starts at `origin`, whose length is a multiple of 4, with no constraint.
  void reset(std::span<const double> origin);

  /// Moves to the nearest point that has <normal, x> >= bound and meets the active constraints,
  /// which may become inactive. `normal` has length 1, and the present point violates it.
  /// If there is no such point, returns false, and the multipliers of `active()` combine the
  /// normals to zero. Nothing else is then valid.
  bool enforce(const double* normal, double bound, std::int32_t name);

  /// Forgets a constraint, and any others that then pull the wrong way. `origin` is that of
  /// `reset`.
  void release(std::int32_t name, std::span<const double> origin);

  [[nodiscard]] const double* point() const { return point_.data(); }
  /// point - origin is the sum of their normals times their multipliers.
  [[nodiscard]] const std::vector<Active>& active() const { return active_; }

 private:
  [[nodiscard]] double* basis(Index k) { return basis_.data() + k * std::ssize(point_); }
  [[nodiscard]] double* column(Index k) { return triangle_.data() + k * (k + 1) / 2; }
  void deactivate(Index position);
  /// Solves with the triangle in place, and returns the largest entry in size.
  double back_substitute(double* rates);
  void record_conflict(const double* rates, double noise, std::int32_t name);

  std::vector<double> point_;
  std::vector<Active> active_;
  /// Orthonormal rows, and the active normals in that basis as the columns of a packed triangle.
  std::vector<double> basis_;
  std::vector<double> triangle_;
};

}  // namespace kinkbound
