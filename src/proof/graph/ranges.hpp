// The ranges of all pre-activations on a region, node by node: first by interval arithmetic, and
// then by back-substitution for the units that are still unstable.
#pragma once

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// Side 0: the unit's pre-activation is at most `level`. Side 1: it is greater.
struct UnitCut {
  Index unit;
  double level;
  int side;

  /// sign() * (pre-activation - level) is at least 0.
  [[nodiscard]] double sign() const { return side == 0 ? -1 : 1; }
};

/// Whether the ranges of a region are those of (x, w) in its box. That needs w = 1, or activations
/// that scale with w.
inline bool has_boxed_ranges(const GraphProblem& problem, const InputSet& region) {
  return region.boxed && (problem.homogeneous || region.plain);
}

enum class RangeEffort : std::uint8_t {
  /// Intervals alone. Units get their ranges, but perhaps no lines.
  intervals,
  /// Back-substitution, with each unit's own lines.
  plain,
  /// Smooth units also get tuned lines and ranges to second order. Certificates rely on this one.
  usual,
};

class CouplingAdvice;

class RangeFinder {
 public:
  RangeFinder(const GraphProblem& problem, double safety_factor,
              RangeEffort effort = RangeEffort::usual)
      : problem_(problem),
        safety_factor_(safety_factor),
        effort_(effort),
        substitution_(problem, safety_factor) {}

  void set_effort(RangeEffort effort) { effort_ = effort; }
  /// For further bounds between calls of `tighten`, with the steps that it has prepared.
  [[nodiscard]] BackSubstitution& substitution() { return substitution_; }

  /// Another way to narrow the ranges of a node's unstable entries, given intervals for all earlier
  /// values. If it returns true, back-substitution leaves the node alone.
  using Narrower = std::function<bool(Index node, std::span<const Index> unstable,
                                      std::span<const Interval> values, Ranges& ranges)>;

  /// `ranges` must be blank, or hold on a region that contains this one.
  void tighten(Ranges& ranges, const InputSet& region, std::span<const UnitCut> cuts,
               const Narrower& instead = {});
  /// For a general graph. `advice` must outlive this.
  void take_advice_from(CouplingAdvice* advice) { advice_ = advice; }

 private:
  // In proof/couplings/ranges.cpp.
  class CoupledInput;
  void pass_general(Index index, const InputSet& region, Ranges& ranges);
  void pass_coupling(Index index, const InputSet& region, Ranges& ranges);

  void enclose_on_box(Index index, const Interval& w, Ranges& ranges,
                      const InputSet* ball = nullptr);
  [[nodiscard]] Interval open_enclosure(const GraphNode& node, Index j, double share) const;
  void enclose_on_open_sides(Index index);
  void sum_on_unit_cube(Index index, Ranges& ranges) const;
  void enclose_in_outer_chart(Index index, const Interval& w, Ranges& ranges);
  void enclose(Index index, const InputSet& region, Ranges& ranges);
  [[nodiscard]] bool fits_curves() const;
  [[nodiscard]] Tuning tuning(bool first, bool cut) const;
  void enclose_inputs(const InputSet& region, Ranges& ranges);
  void list_unstable_units(Index index, Ranges& ranges);
  void narrow_units(Index index, Ranges& ranges);
  void substitute_back(Index index, const InputSet& region, Ranges& ranges);

  const GraphProblem& problem_;
  double safety_factor_;
  RangeEffort effort_;
  BackSubstitution substitution_;
  /// For each entry of each node, an interval that holds its value; at first, its pre-activation.
  std::vector<Interval> values_;
  /// In an outer chart, the same for w times the values, as long as they are affine in (x, w).
  std::vector<Interval> numerators_;
  std::vector<bool> affine_;
  LaneBuffer scratch_;
  bool has_cuts_ = false;
  Tuning tuning_;
  CouplingAdvice* advice_ = nullptr;
  /// In a general graph, the nodes that back-substitution may pass.
  std::vector<bool> enclosed_;
  std::vector<Index> unstable_;
  std::vector<Index> unstable_units_;
  /// Multiplications that one column takes to get from the present node to the input, and those
  /// that back-substitution may still spend.
  double column_work_ = 0;
  double work_left_ = 0;
  double nodes_left_ = 0;
};

}  // namespace kinkbound::proof
