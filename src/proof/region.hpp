// A part of the domain, cut out by splits, with the slopes that each ridge can take there.
//
// Points are homogeneous: (x, w) with w > 0 stands for x / w. On a bounded domain w is 1. R^d is
// covered by 2d + 1 charts, the faces of a cube, and each of them is a box in (x, w).
// Everything here is plain scalar code, so that every machine finds the same ridges free.
#pragma once

#include <vector>

#include "model/ridge_form.hpp"
#include "proof/claim.hpp"
#include "proof/smooth.hpp"

namespace kinkbound::proof {

struct RidgeState {
  Interval slope;
  /// Piecewise linear: the pieces that are left, both ends included.
  std::int32_t first = 0;
  std::int32_t last = 0;
  /// Smooth: the range of <row, x>.
  Interval reach;

  [[nodiscard]] bool free() const { return slope.low < slope.high; }
  [[nodiscard]] double middle() const { return (slope.low + slope.high) / 2; }
  [[nodiscard]] double half_range() const { return (slope.high - slope.low) / 2; }
};

/// Charts are for few inputs only.
constexpr Index kMostChartInputs = 64;

class Region {
 public:
  explicit Region(const RidgeForm& form);

  [[nodiscard]] bool allows(const Split& split) const;
  /// `split` must be allowed.
  void enter(const Split& split, int side);
  void leave();

  [[nodiscard]] const RidgeForm& form() const { return form_; }
  [[nodiscard]] const std::vector<RidgeState>& ridges() const { return ridges_; }
  [[nodiscard]] Index depth() const { return std::ssize(steps_); }
  /// How often a ridge's state changed in the last `steps` splits, which must exist.
  [[nodiscard]] Index recent_changes(Index steps) const {
    return static_cast<Index>(trail_.size() - steps_[depth() - steps].trail_size);
  }
  /// Differs from every earlier value once the region has changed.
  [[nodiscard]] std::uint64_t stamp() const { return stamp_; }

  /// False on R^d outside any chart.
  [[nodiscard]] bool boxed() const { return pivot_ >= 0; }
  /// Over (x, w). One coordinate, the pivot, has a single value.
  [[nodiscard]] const std::vector<Interval>& box() const { return box_; }
  [[nodiscard]] Index pivot() const { return pivot_; }
  [[nodiscard]] Index charts_passed() const { return charts_passed_; }
  [[nodiscard]] double chart_size() const { return chart_size_; }

  /// Constraints g with <g, (x, w)> > 0 on the region's interior, by number: 2k and 2k + 1 are the
  /// lower and upper faces of coordinate k of the box, and the cuts through ridges follow in order.
  /// The lower face of w always exists.
  [[nodiscard]] Index face_count() const { return 2 * std::ssize(box_); }
  [[nodiscard]] Index constraint_count() const { return face_count() + std::ssize(cuts_); }
  [[nodiscard]] bool has_constraint(Index number) const;
  /// Writes g, and returns a bound on the error of its last entry. The others are exact.
  double constraint(Index number, double* g) const;
  [[nodiscard]] Rational exact_last_entry(Index number) const;

 private:
  struct Cut {
    Split split;
    double sign;
  };
  struct Step {
    Split split;
    size_t trail_size;
    Interval side_of_box;
    Index charts_passed;
  };

  void cut_ridge(const Split& split, int side);
  void enter_chart(Index chart);
  void tighten_by_box();
  void set_state(Index ridge, RidgeState state);
  [[nodiscard]] RidgeState with_slopes(Index ridge, RidgeState state) const;
  [[nodiscard]] Interval range_on_box(Index ridge) const;
  [[nodiscard]] Interval range_on_domain(Index ridge) const;

  const RidgeForm& form_;
  std::vector<RidgeState> ridges_;
  std::vector<Interval> box_;
  Index pivot_ = -1;
  Index charts_passed_ = 0;
  double chart_size_ = 0;
  std::vector<Cut> cuts_;
  std::vector<Step> steps_;
  std::vector<std::pair<Index, RidgeState>> trail_;
  std::uint64_t stamp_ = 1;
};

}  // namespace kinkbound::proof
