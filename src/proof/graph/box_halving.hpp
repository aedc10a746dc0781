// Proves "the Jacobian is under this bound on this box" with no advice: it halves the box, depth
// first, until the Taylor bound of each part is under it. Where a kink matters more than any side,
// it takes the unit's pieces apart instead.
//
// The search is part of the certificate's format. A processor that rounds otherwise may have to
// halve a few boxes more, so a proof is found with more room for rounding than it is checked with,
// and with a smaller budget.
#pragma once

#include <functional>
#include <optional>

#include "proof/graph/lane_plan.hpp"
#include "proof/graph/region.hpp"

namespace kinkbound::proof {

/// The kernels that this processor can run, the widest first.
std::vector<const lanes::Kernel*> usable_kernels();

class BoxHalving {
 public:
  /// What the last proof did. It only steers the search.
  struct Report {
    std::int64_t boxes = 0;
    /// With those that were idle.
    std::int64_t lanes = 0;
    /// If the proof failed on a box that is too small to halve further, its center.
    std::optional<Vector> stuck_at{};
  };
  /// One Taylor bound on a whole region, in estimates.
  struct Survey {
    double slope_at_center;
    double remainder;
    Index side;
    /// Its center or a corner, if that point alone is not proved to be under the goal.
    std::optional<Vector> stuck_at{};
  };

  static constexpr std::int64_t kMostBoxesWhenFinding = 1 << 16;

  BoxHalving(const GraphProblem& problem, double safety_factor,
             const lanes::Kernel& kernel = *usable_kernels()[0]);

  /// Whether the problem fits, and the region has a box with w = 1.
  [[nodiscard]] bool applies_to(const GraphRegion& region) const;
  /// `stated`, or kUnproved. The region's cuts through units are ignored.
  double prove(const GraphRegion& region, double stated);
  [[nodiscard]] const Report& report() const { return report_; }

  /// It must apply.
  Survey survey(const GraphRegion& region, double goal);
  /// For a search that cannot wait for the whole budget.
  void give_up_after(std::int64_t boxes, std::function<bool()> stop) {
    most_boxes_ = smaller(boxes, most_boxes_);
    stop_ = std::move(stop);
  }

 private:
  struct alignas(64) Vectors {
    float entries[lanes::kMostLanes];
  };

  lanes::Box start(const GraphRegion& region);
  [[nodiscard]] float lane_goal(double stated) const;
  void bound(const lanes::Box* boxes, int count, float goal, lanes::Finding* findings);
  [[nodiscard]] bool misses_ball(const lanes::Box& box) const;
  bool split(lanes::Box box, const lanes::Finding& finding);

  const GraphProblem& problem_;
  const lanes::Kernel& kernel_;
  bool finding_;
  bool fits_;
  std::int64_t most_boxes_;
  std::function<bool()> stop_;
  /// The plan's Jacobian times this is the problem's.
  double scale_;
  /// Made on first use.
  std::optional<lanes::Plan> plan_;
  SliceRange planned_slices_{0, 0};
  std::vector<Vectors> memory_;
  std::vector<lanes::Box> pending_;
  Report report_;
};

}  // namespace kinkbound::proof
