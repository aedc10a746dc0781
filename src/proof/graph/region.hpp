// A part of the domain of a graph, cut out by splits, with the ranges of its units there.
#pragma once

#include <deque>

#include "proof/graph/ranges.hpp"

namespace kinkbound::proof {

class GraphRegion : public InputRegion {
 public:
  GraphRegion(const GraphProblem& problem, double safety_factor)
      : InputRegion(problem.domain, problem.inputs()),
        problem_(problem),
        finder_(problem, safety_factor),
        slices_{0, problem.slices.count()},
        levels_(1) {}

  [[nodiscard]] bool allows(const Split& split) const;
  /// `split` must be allowed.
  void enter(const Split& split, int side);
  void leave();

  [[nodiscard]] const GraphProblem& problem() const { return problem_; }
  /// Cut i is constraint face_count() + i.
  [[nodiscard]] const std::vector<UnitCut>& cuts() const { return cuts_; }
  [[nodiscard]] SliceRange slices() const { return slices_; }
  [[nodiscard]] bool in_chart() const { return boxed() && domain().kind() == Domain::Kind::all; }

  /// The inherited ranges, tightened for this region on first use.
  const Ranges& ranges();
  /// Those of the nearest ancestor whose split did not skip them, if they apply here. Else null.
  [[nodiscard]] const Ranges* inherited_ranges() const;
  /// At the root only: takes what `ranges` gave in another region of the same problem.
  void adopt_root_ranges(const Ranges& ranges);
  [[nodiscard]] std::int64_t path_bytes() const;

 private:
  struct Step {
    Split split;
    SliceRange slices;
    bool kept_ranges;
  };
  struct Level {
    Ranges ranges;
    /// How many splits, other than of slices, had been made.
    Index narrowings = 0;
  };

  const GraphProblem& problem_;
  RangeFinder finder_;
  std::vector<Step> steps_;
  std::vector<UnitCut> cuts_;
  SliceRange slices_;
  Index narrowings_ = 0;
  /// The first `inherited_` are the ancestors'. The next is this region's, if `tightened_`.
  std::deque<Level> levels_;
  size_t inherited_ = 0;
  bool tightened_ = false;
};

}  // namespace kinkbound::proof
