// Bounds a goal on a part of the region, by back-substitution with lines that a claim may choose.
//
// A tilt on a unit gives both its lines the slope `slope`, and adds `weight` times the distance of
// its pre-activation from an end of its range, which is never negative. That is the dual of the
// linear relaxation, and covers alpha-CROWN and beta-CROWN (Xu et al. and Wang et al., 2021). A
// tilt on a pair's probe adds the room that is left in
//
//     weight * (the difference of their values) <= slope * (that of their pre-activations) + c.
//
// The checker finds every offset from the ranges, so a claim never gets worse as they narrow.
//
// A claim that also has multipliers is one of proof/values/squares.
#pragma once

#include <deque>

#include "proof/tree/region_checker.hpp"
#include "proof/values/squares.hpp"

namespace kinkbound::proof {

/// Contains activation(u) - slope * u on the unit's range, which must be finite. Of the
/// elementary functions it takes only the square, which is the last step of a norm.
Interval stated_offsets(const Activation& activation, double slope, const UnitBounds& bounds);

class ValueChecker : public RegionChecker {
 public:
  /// `problem` must outlive it, and must be narrowed no more once a split has been entered.
  explicit ValueChecker(const ValueProblem& problem);

  [[nodiscard]] bool allows(const Split& split) const override;
  void enter(const Split& split, int side) override;
  void leave() override;
  /// On the raw value of goal `tree`. It is minus infinity on an empty part.
  double proved_bound(size_t tree, const Claim& claim) override;
  [[nodiscard]] std::int64_t path_bytes() const override;

  const Ranges& ranges();
  [[nodiscard]] std::span<const Interval> box() const { return entered_.sides(); }
  /// The units that the splits on the way here have cut.
  [[nodiscard]] std::vector<Index> cut_units() const;
  /// The slopes in the inputs of the last bound's linear function.
  [[nodiscard]] const Vector& slopes() const { return slopes_; }
  /// Of the present part, which must not be empty. Null if it has none.
  const SquareForm* square_form();
  /// Finishes a claim on that form, and returns its bound. Proving it next takes no time.
  double complete_squares(Index goal, Pivots& pivots, Claim& claim);

 private:
  struct Step {
    Split split;
    int side;
  };

  struct Completed {
    Index goal;
    Claim claim;
    double bound;
  };

  Ranges& current_ranges();
  /// Of a combination in the last run, given its maximum on the box.
  double largest_of(Index column, double on_box);
  double plain_root_bound(Index goal);
  double bound_by_lines(Index goal, const Claim& claim, Ranges& ranges);
  void tighten(Ranges& ranges, const Step& step);
  /// Returns the constant that it adds.
  double apply(const Tilt& tilt, Ranges& ranges);

  const ValueProblem& problem_;
  /// `box_` and the ranges have followed the first `followed_` steps.
  std::vector<Step> steps_;
  size_t followed_ = 0;
  ValueBox box_;
  /// The box after all steps.
  ValueBox entered_;
  std::deque<Ranges> levels_;
  size_t narrowings_seen_ = 0;
  RangeFinder finder_;
  std::optional<PairFinder> pair_finder_;
  BackSubstitution substitution_;
  std::vector<Seed> seeds_;
  std::vector<std::pair<Index, UnitBounds>> untilted_;
  Vector slopes_;
  /// Those of all goals come from a few runs.
  std::vector<double> plain_root_bounds_;
  /// These two are of the present part.
  std::optional<SquareForm> square_form_;
  std::optional<Completed> completed_;
};

}  // namespace kinkbound::proof
