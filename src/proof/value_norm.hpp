// Proved bounds on the norm of every point in a sum of segments and ellipsoids.
#pragma once

#include <vector>

#include "kinkbound/matrix.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::proof {

/// At least the spectral norm, even if each entry is off by 4 roundings.
double spectral_above(const Matrix& matrix);

/// The points sum_i G_i' e_i with every |e_i| <= 1 in the 2-norm, where G_i is a block of rows.
class EllipsoidSum {
 public:
  explicit EllipsoidSum(Index size) : size_(size) {}

  /// Adds the row factor * row to the open block.
  void add_row(const double* row, double factor);
  void close_block();

  /// `rounds` of tuning tighten the bound in the 2-norm. The entries must be under 1e150.
  [[nodiscard]] double largest(Norm norm, int rounds) const;

 private:
  [[nodiscard]] Index rows() const { return std::ssize(entries_) / size_; }
  [[nodiscard]] std::vector<double> block_norms(const double* first, Index columns) const;
  [[nodiscard]] Matrix weighted(const std::vector<double>& weights) const;
  [[nodiscard]] double by_weights(const std::vector<double>& weights) const;
  [[nodiscard]] double by_one_ellipsoid(int rounds) const;

  Index size_;
  std::vector<double> entries_;
  std::vector<Index> starts_{0};
};

}  // namespace kinkbound::proof
