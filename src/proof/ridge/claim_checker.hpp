#pragma once

#include "proof/region_checker.hpp"
#include "proof/ridge/linear_bound.hpp"
#include "proof/ridge/norm_bound.hpp"
#include "proof/ridge/task.hpp"

namespace kinkbound::proof {

/// Decides claims about the region as it stands at each call.
class ClaimChecker {
 public:
  ClaimChecker(const Region& region, double safety_factor)
      : region_(region),
        safety_factor_(safety_factor),
        linear_(region, safety_factor),
        norm_(region, safety_factor) {}

  /// The bound that the claim proves for the task's goal: 0 for an empty region, and kUnproved if
  /// it proves nothing.
  double proved_bound(const Task& task, const Claim& claim);

  /// On a region with no free ridge, f - level = J x + offset. Returns J' offset, which a cone
  /// claim's multipliers must bound.
  Vector cone_direction(const Task& task);

 private:
  double relaxation_bound(const Task& task, const Claim& claim);
  double cone_bound(const Task& task, const Claim& claim);
  [[nodiscard]] Vector cone_offset(const Task& task, double& error) const;

  const Region& region_;
  double safety_factor_;
  LinearBound linear_;
  NormBound norm_;
};

}  // namespace kinkbound::proof
