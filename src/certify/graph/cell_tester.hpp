// What the cuts of a graph's region say of the inputs: whether any is left, which units can no
// longer switch, and where to look for a witness.
#pragma once

#include "certify/graph/box_cell.hpp"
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

  /// Whether a test is quick enough for every node.
  [[nodiscard]] bool is_quick() const;
  /// Whether it tests a box of many inputs, by a method that may leave a thin cell undecided.
  [[nodiscard]] bool is_rough() const { return box_cell_.has_value(); }

  /// Returns `empty` only once the cursor has proved it. A `thorough` test is never rough at last.
  Cell::Verdict test(bool thorough);
  /// After `inhabited`: a point well inside.
  Vector inner_point() {
    return roughly_tested_ ? points_[0] : cell_.inner_point().value_or(points_[0]);
  }
  /// After `inhabited`: makes each split one of whose sides misses the cell, and goes down its
  /// other side. Returns how many it made.
  int fix_implied_sides(std::span<const proof::Split> splits);

  /// A point on as many as it can of the wanted sides. These are of all unstable units, by falling
  /// importance. It replaces the walls.
  std::optional<Vector> realise(std::span<const proof::UnitCut> wanted);

  bool prove_empty(std::span<const proof::Multiplier> multipliers);

 private:
  using Conflict = std::optional<std::vector<proof::Multiplier>>;

  template <typename AnyCell>
  void load(AnyCell& cell, bool loosened);
  template <typename AnyCell>
  std::optional<Vector> point_past_conflicts(AnyCell& cell);
  Cell::Verdict test_roughly();
  Conflict probe(const double* wall);
  Conflict conflict_of_flat_cell(const double* extra_wall);
  bool has_empty_constant_cut();

  proof::GraphCursor& cursor_;
  const proof::GraphRegion& region_;
  std::function<bool()> stop_;
  proof::BackSubstitution substitution_;
  Walls walls_;
  Cell cell_;
  Cell strict_cell_;
  std::optional<BoxCell> box_cell_;
  bool roughly_tested_ = false;
  std::vector<Index> ignored_;
  /// Points that the cell is known to hold.
  std::vector<Vector> points_;
  proof::Claim claim_;
};

}  // namespace kinkbound
