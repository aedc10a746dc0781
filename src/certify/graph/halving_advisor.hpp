// Decides which boxes to hand to the checker's own halving. A run that spends its budget is lost,
// and a short one leaves lanes idle, so it learns how hard a box may look to take a few thousand
// parts.
#pragma once

#include <deque>
#include <functional>

#include "certify/incumbent.hpp"
#include "certify/probe_record.hpp"
#include "proof/graph/checker.hpp"

namespace kinkbound {

class HalvingAdvisor {
 public:
  struct Advice {
    bool proved = false;
    /// If halving will serve the two sides. With neither, it is of no use here.
    std::optional<proof::Split> split{};
  };

  HalvingAdvisor(proof::GraphCursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

  /// Tries to prove the cursor's node to be under `threshold`, or well on the way there from its
  /// `bound`. Adds to `nodes` one for each 16 boxes, which take about as long as a Taylor claim.
  Advice advise(double bound, double threshold, std::int64_t& nodes);

 private:
  struct DeadEnd {
    Vector point;
    double goal;
  };

  [[nodiscard]] bool holds_dead_end(double goal) const;
  /// After a look at a point that halving cannot settle.
  Advice fence_in(Index side);
  Advice run(double goal, double difficulty, Index side, std::int64_t& nodes);
  ProbeRecord& record();

  proof::GraphCursor& cursor_;
  Incumbent& incumbent_;
  std::int64_t budget_;
  /// The largest ratio of the remainder to the room for it at which a run is tried.
  double most_difficulty_;
  /// Where runs have lately ended in a box that float32 cannot settle.
  std::deque<DeadEnd> dead_ends_;
  /// For each depth: whether looks have been worth their cost.
  std::vector<ProbeRecord> records_;
  proof::Claim claim_;
};

}  // namespace kinkbound
