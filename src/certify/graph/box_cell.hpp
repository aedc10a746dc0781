// Tests a few walls against a box of many inputs, where an active set would hold hundreds of faces.
//
// With the box scaled to [-1, 1]^d, it seeks the shortest point on the right side of every wall, by
// coordinate ascent on the Lagrangian dual. The point is the weighted sum of the walls, clipped to
// the box. If there is none, the weights grow until that sum is negative all over the box.
#pragma once

#include "base/blas.hpp"
#include "certify/cell.hpp"

namespace kinkbound {

class BoxCell {
 public:
  /// In the region's box, w must be 1.
  explicit BoxCell(const proof::InputRegion& region) : region_(region) {}

  /// As in Cell.
  void clear();
  void add_wall(Index constraint, const double* g);
  Cell::Verdict solve_afresh();
  Cell::Verdict probe_wall(Index constraint, const double* g);

  /// What the last of the two tests ended on.
  [[nodiscard]] Vector point() const;
  [[nodiscard]] std::vector<proof::Multiplier> multipliers() const { return multipliers_; }

 private:
  struct Wall {
    Index constraint;
    /// Its absolute entries add up to 1, after division by `length`.
    FloatVector normal;
    float offset;
    double length;
    float weight = 0;
  };

  Cell::Verdict ascend();
  /// Returns the slack that the wall had.
  float update(Wall& wall);

  const proof::InputRegion& region_;
  std::vector<Wall> walls_;
  FloatVector sum_;
  std::vector<proof::Multiplier> multipliers_;
};

}  // namespace kinkbound
