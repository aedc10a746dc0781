#pragma once

#include "certify/projection.hpp"

namespace kinkbound::witness {

/// The point nearest the origin in a cell whose sides change one at a time. As in Lawson and
/// Hanson's least-distance method, (0, 1) is projected on the cone over the cell, which is never
/// empty. A copy is cheap, and serves to undo.
class LeastNorm {
 public:
  /// A plane's height at x is <row, (x, 1)>. Keeps a reference.
  LeastNorm(const Matrix& planes, Vector sides);

  /// True if the cell has a point, with some room around it, within the unit ball. If not, the
  /// support is a set of planes that keeps it out.
  bool reaches_unit_ball();
  void flip(Index plane);

  [[nodiscard]] const Vector& sides() const { return sides_; }
  [[nodiscard]] Vector point() const;
  /// At the point, after a success; positive on the cell's side.
  [[nodiscard]] const Vector& clearances() const { return clearances_; }
  /// The planes that push the point, and how hard.
  [[nodiscard]] const std::vector<Projection::Active>& support() const {
    return projection_.active();
  }

 private:
  const Matrix* planes_;
  Vector sides_;
  /// (0, 1), padded.
  std::vector<double> apex_;
  Projection projection_;
  std::vector<double> normal_;
  Vector clearances_;
};

}  // namespace kinkbound::witness
