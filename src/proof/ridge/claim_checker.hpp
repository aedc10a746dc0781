// The claims of format 1. Two of them serve only the sphere, where a region's multipliers give a
// bound top(u) on <u, x>.
//
// Geodesic metric. A unit direction q is orthogonal to x, so <u, q>^2 <= k for
// k = max(0, |u|^2 - min(0, top(u))^2). A relaxation may name u as a tangent cut, and add
// u u' - k I to the inputs' block of the matrix that must be definite. That term is at most 0 on
// every q that counts.
//
// Chord metric. The constant of any extension of f bounds that on the sphere. The cone
// |x| (f(x / |x|) - level) is one, for any level, and its Jacobian is constant along rays. A cone
// tree has only cone and empty claims. A cone claim needs one piece left of each ridge, so that
// f - level = J x + e. With each first piece taken to pass through 0,
//
//     e = -level + sum_j b_j sum_k (s_jk - s_j,k+1) t_jk,
//
// over the thresholds t_jk below the ridge's piece, where s_jk is the slope before t_jk.
#pragma once

#include "proof/ridge/linear_bound.hpp"
#include "proof/ridge/norm_bound.hpp"
#include "proof/ridge/task.hpp"
#include "proof/tree/region_checker.hpp"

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
