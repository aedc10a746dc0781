#pragma once

#include "certify/cell.hpp"
#include "proof/ridge/region.hpp"

namespace kinkbound {

/// A length at which the kinks of a form on R^d lie: a power of two.
double kink_scale(const RidgeForm& form);

/// The cell whose walls are a region's cuts through ridges.
class RidgeCell : public Cell {
 public:
  RidgeCell(const proof::Region& region, std::function<bool()> stop);

  /// Forgets all walls, and takes the region's.
  Verdict rebuild();
  /// After the region has entered a split, takes the new wall or box. `pop` goes back.
  Verdict push(const proof::Split& split);
  /// Tests one side of a kink split, and leaves the cell as it is.
  Verdict probe(const proof::Split& split, int side);

  /// The side of a kink split that holds the cell's point, or the last inhabited probe's.
  [[nodiscard]] int side_of_point(const proof::Split& split) const;
  [[nodiscard]] int side_of_probe(const proof::Split& split) const;

 private:
  [[nodiscard]] int side_of(const double* point, const proof::Split& split) const;

  const proof::Region& ridges_;
  /// Of each ridge's row with the center.
  Vector center_products_;
  std::vector<double> wall_;
};

}  // namespace kinkbound
