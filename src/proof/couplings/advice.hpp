// What the ranges of a general graph may take from outside. Without it they are only wider.
#pragma once

#include "proof/couplings/rules.hpp"

namespace kinkbound::proof {

class CouplingAdvice {
 public:
  /// For each column w, at most the least <w, u> of one run of entries.
  using Support = std::function<Vector(const Matrix& directions)>;

  CouplingAdvice() = default;
  CouplingAdvice(const CouplingAdvice&) = delete;
  CouplingAdvice& operator=(const CouplingAdvice&) = delete;
  virtual ~CouplingAdvice() = default;

  /// A proved ball around the pre-activation of `node`. `ranges` are ready up to that node.
  virtual Ball ball(Index node, const Ranges& ranges) = 0;
  /// As `PreActivation::better_direction`. Nothing rests on it.
  virtual Vector direction(Index node, Index first, const Vector& start,
                           const Support& support) = 0;
};

}  // namespace kinkbound::proof
