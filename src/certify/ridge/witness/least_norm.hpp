#pragma once

#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound::witness {

/// The point nearest the origin in a cell whose sides change one at a time, by Lawson and Hanson's
/// least-distance method. A copy is cheap, and serves to undo.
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
  [[nodiscard]] const std::vector<Index>& support() const { return support_; }
  /// How hard the k-th plane of the support pushes.
  [[nodiscard]] double multiplier(Index k) const { return weights_[k]; }

 private:
  bool add(Index plane);
  void drop(Index k);
  void settle();

  const Matrix* planes_;
  Vector sides_;
  std::vector<Index> support_;
  Matrix columns_;  ///< a row for each plane of the support, turned to the cell's side
  Matrix inverse_;  ///< of the Gram matrix of `columns_`
  Vector weights_;
  Vector residual_;  ///< a positive multiple of (point, 1)
  Vector clearances_;
};

}  // namespace kinkbound::witness
