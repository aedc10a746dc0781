// The part of a region that knows no network: a box of inputs.
//
// Points are homogeneous: (x, w) with w > 0 stands for x / w. On a bounded domain w is 1. R^d is
// covered by 2d + 1 charts, the faces of a cube, and each of them is a box in (x, w).
#pragma once

#include <vector>

#include "kinkbound/domain.hpp"
#include "proof/arithmetic/interval.hpp"
#include "proof/tree/claim.hpp"

namespace kinkbound::proof {

/// Charts are for few inputs only.
constexpr Index kMostChartInputs = 64;

/// A power of two from 2^-100 to 2^100.
bool is_chart_size(double value);
/// Holds one input throughout the domain.
Interval bounds_of_input(const Domain& domain, Index input);

class InputRegion {
 public:
  /// `domain` covers the free inputs only, and must outlive the region.
  InputRegion(const Domain& domain, Index inputs);

  [[nodiscard]] const Domain& domain() const { return domain_; }
  [[nodiscard]] Index input_count() const { return std::ssize(box_) - 1; }
  /// False on R^d outside any chart.
  [[nodiscard]] bool boxed() const { return pivot_ >= 0; }
  /// Over (x, w). One coordinate, the pivot, has a single value.
  [[nodiscard]] const std::vector<Interval>& box() const { return box_; }
  [[nodiscard]] Index pivot() const { return pivot_; }
  [[nodiscard]] Index charts_passed() const { return charts_passed_; }
  [[nodiscard]] double chart_size() const { return chart_size_; }

  /// Constraints g with <g, (x, w)> > 0 on the region's interior have numbers: 2k and 2k + 1 are
  /// the lower and upper faces of coordinate k, and the cuts through units follow in order. The
  /// lower face of w always exists.
  [[nodiscard]] Index face_count() const { return 2 * std::ssize(box_); }
  [[nodiscard]] bool has_face(Index number) const;
  /// Writes g, exactly.
  void face(Index number, double* g) const;
  /// For a split of a coordinate, or into charts.
  [[nodiscard]] bool allows_box_split(const Split& split) const;

 protected:
  [[nodiscard]] static bool splits_box(const Split& split) {
    return split.kind == Split::Kind::coordinate || split.kind == Split::Kind::chart;
  }
  /// `split` must be allowed.
  void enter_box(const Split& split, int side);
  void leave_box();

 private:
  struct Step {
    Split split;
    Interval side_of_box;
    Index charts_passed;
  };

  void enter_chart(Index chart);

  const Domain& domain_;
  std::vector<Interval> box_;
  Index pivot_ = -1;
  Index charts_passed_ = 0;
  double chart_size_ = 0;
  std::vector<Step> box_steps_;
};

}  // namespace kinkbound::proof
