// For each unit, the weighted sum of the rows on which it is active. That is a product with a
// matrix of zeros and ones, so the method of the four Russians applies: the 32 sums of five rows
// are tabulated once, and each unit then adds one of them in place of five products.
#pragma once

#include <cstdint>

#include "base/blas.hpp"

namespace kinkbound::fitting {

class ActiveSums {
 public:
  /// With fewer units, the tables cost more than they save.
  static constexpr Index kLeastUnits = 64;
  static constexpr Index kTile = 32;

  /// Row i is weights[i] * (inputs.row(i), 1).
  void set_rows(View<const float> inputs, const float* weights, Index units);
  /// Unit j is active on row i if sums(i, j) > 0. Threads may take different units.
  void sum_units(const FloatMatrix& sums, Index begin, Index end);

  /// Column k of the sum for unit 0. Each later unit's follows `kTile` places on.
  [[nodiscard]] const float* active(Index k) const { return &active_(k / kTile, k % kTile); }
  /// Column k of the sum over all rows.
  [[nodiscard]] float total(Index k) const { return total_[k]; }

 private:
  FloatMatrix rows_;
  FloatVector total_;
  /// For each group of rows and each unit, the rows on which it is active, as bits.
  MatrixOf<std::uint8_t> codes_;
  FloatMatrix active_;
};

}  // namespace kinkbound::fitting
