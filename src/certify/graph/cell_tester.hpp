// What the cuts of a graph's region say of the inputs: whether any is left, which units can no
// longer switch, and where to look for a witness.
#pragma once

#include "certify/graph/walls.hpp"
#include "proof/graph/checker.hpp"

namespace kinkbound {

class CellTester {
 public:
  /// On R^d, `scale` is a length at which the kinks lie.
  CellTester(proof::GraphCursor& cursor, double scale, const std::function<bool()>& stop);

  /// Makes the walls of the region and of these splits, which the other calls use.
  void find_walls(std::span<const proof::Split> splits);
  [[nodiscard]] const Walls& walls() const { return walls_; }

  /// Returns `empty` only once the cursor has proved it.
  Cell::Verdict test();
  /// After `inhabited`: a point well inside.
  Vector inner_point() { return cell_.inner_point().value_or(points_[0]); }
  /// After `inhabited`: makes each split one of whose sides misses the cell, and goes down its
  /// other side. Returns how many it made.
  int fix_implied_sides(std::span<const proof::Split> splits);

  /// A point on as many as it can of the wanted sides. These are of all unstable units, by falling
  /// importance. It replaces the walls.
  std::optional<Vector> realise(std::span<const proof::UnitCut> wanted);

  bool prove_empty(std::span<const proof::Multiplier> multipliers);

 private:
  void load(Cell& cell, bool loosened);
  std::optional<std::vector<proof::Multiplier>> conflict_of_flat_cell(const double* extra_wall);
  bool has_empty_constant_cut();

  proof::GraphCursor& cursor_;
  const proof::GraphRegion& region_;
  std::function<bool()> stop_;
  proof::BackSubstitution substitution_;
  Walls walls_;
  Cell cell_;
  Cell strict_cell_;
  std::vector<Index> ignored_;
  /// Points that the cell is known to hold.
  std::vector<Vector> points_;
  proof::Claim claim_;
};

}  // namespace kinkbound
