// The cuts of a graph's region as half-spaces of the input, and the cell that they bound.
//
// A cut through a unit that only stable units feed is a true half-space. Any other cut lies inside
// the half-space that back-substitution gives.
#pragma once

#include "certify/cell.hpp"
#include "proof/graph/region.hpp"

namespace kinkbound {

/// A length at which the first kinks of a graph on R^d lie: a power of two.
double kink_scale(const proof::GraphProblem& problem);

class Walls {
 public:
  /// Makes the half-spaces of the region's cuts, and then of both sides of each of `splits`.
  void compute(const proof::GraphRegion& region, const proof::Ranges& ranges,
               std::span<const proof::Split> splits, proof::BackSubstitution& substitution);
  /// The same for any cuts.
  void compute_cuts(const proof::GraphRegion& region, const proof::Ranges& ranges,
                    std::vector<proof::UnitCut> cuts, proof::BackSubstitution& substitution);

  [[nodiscard]] Index cut_count() const { return cuts_; }
  /// The g for which <g, (x, w)> >= 0. It may have entries that are not finite.
  [[nodiscard]] const double* of_cut(Index cut) const { return &rows_(cut, 0); }
  [[nodiscard]] const double* of_side(Index split, int side) const {
    return &rows_(cuts_ + 2 * split + side, 0);
  }
  /// Whether the two sides of a split are true half-spaces.
  [[nodiscard]] bool is_exact(Index split) const;
  /// Whether g is finite, and depends on x.
  [[nodiscard]] bool is_proper(const double* g) const;
  /// Whether the point is inside by more than rounding.
  [[nodiscard]] static bool holds_at(const double* g, const Vector& point);
  /// In a box: one of these walls, moved outwards by more than its rounding.
  [[nodiscard]] const double* loosened(const double* g) const {
    return loosens() ? loosened_.data() + (g - rows_.data()) : g;
  }
  [[nodiscard]] bool loosens() const { return loosened_.size() > 0; }

 private:
  Index cuts_ = 0;
  Matrix rows_;
  Matrix loosened_;
  std::vector<proof::Seed> seeds_;
};

}  // namespace kinkbound
