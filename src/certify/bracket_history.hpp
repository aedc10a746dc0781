#pragma once

#include <vector>

#include "kinkbound/certify.hpp"

namespace kinkbound {

/// How a bracket has narrowed along a clock, which may count seconds or work. It keeps a few dozen
/// moments for each tenfold.
class BracketHistory {
 public:
  /// An end that is worse than the last one's is ignored.
  void note(double time, double lower, double upper);
  /// Whether the last three quarters of the time up to `now` have lowered the upper end by next to
  /// nothing beside the gap. Doubling the time would then do no more.
  [[nodiscard]] bool upper_end_stopped(double now) const;
  [[nodiscard]] const std::vector<BracketAtTime>& moments() const { return moments_; }

 private:
  std::vector<BracketAtTime> moments_;
};

}  // namespace kinkbound
