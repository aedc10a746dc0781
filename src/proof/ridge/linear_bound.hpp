// What nonnegative combinations of a region's constraints prove about it.
#pragma once

#include <span>
#include <vector>

#include "base/blas.hpp"
#include "proof/ridge/region.hpp"

namespace kinkbound::proof {

class LinearBound {
 public:
  LinearBound(const Region& region, double safety_factor);

  /// Whether each names a constraint of the region, with a weight from 1e-100 to 1e100. The other
  /// functions need this.
  [[nodiscard]] bool valid(std::span<const Multiplier> multipliers) const;
  /// True only if the region has no interior.
  bool proves_empty(std::span<const Multiplier> multipliers);
  /// For a ball or sphere: at least <direction, x> throughout the region. May be infinite or NaN.
  double largest(std::span<const double> direction, std::span<const Multiplier> multipliers);
  /// At least <direction, x> for every unit x in the region's box. May be infinite or NaN.
  double largest_on_sphere(std::span<const double> direction);
  /// True only if the region's box lies inside the open unit ball.
  [[nodiscard]] bool inside_unit_ball() const;

 private:
  void load(std::span<const Multiplier> multipliers);
  void combine(std::span<const Multiplier> multipliers, Index first_constraint);
  [[nodiscard]] double largest_on_ball(double safety_factor);
  [[nodiscard]] double largest_on_box() const;
  bool cone_is_a_point(std::span<const Multiplier> multipliers);

  const Region& region_;
  double safety_factor_;
  Index size_;
  Index stride_;
  /// The constraints in use, one to a padded row, and the errors of their last entries.
  std::vector<double> rows_;
  std::vector<double> row_errors_;
  /// Their combination, and the error of each of its entries.
  std::vector<double> sum_;
  std::vector<double> sum_errors_;
  std::vector<double> gram_;
};

}  // namespace kinkbound::proof
