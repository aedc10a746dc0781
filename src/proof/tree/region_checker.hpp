#pragma once

#include "proof/tree/claim.hpp"

namespace kinkbound::proof {

/// Proofs that are saved leave four times the room for rounding that they need, so that they also
/// pass where products are summed in another order.
constexpr double kSafetyFactorWhenFinding = 4;
constexpr double kSafetyFactorWhenVerifying = 1;

/// What the tree needs from a way to bound: a region that follows splits, and a judge of the claims
/// made about it.
class RegionChecker {
 public:
  RegionChecker() = default;
  RegionChecker(const RegionChecker&) = delete;
  RegionChecker& operator=(const RegionChecker&) = delete;
  virtual ~RegionChecker() = default;

  [[nodiscard]] virtual bool allows(const Split& split) const = 0;
  /// `split` must be allowed.
  virtual void enter(const Split& split, int side) = 0;
  virtual void leave() = 0;
  /// The bound that the claim proves on the region, for the goal of a tree: 0 if the region is
  /// empty, and kUnproved if it proves nothing.
  virtual double proved_bound(size_t tree, const Claim& claim) = 0;
  /// About how much memory `leave` needs to find its way back.
  [[nodiscard]] virtual std::int64_t path_bytes() const = 0;
};

}  // namespace kinkbound::proof
