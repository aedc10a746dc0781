#pragma once

#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

/// Where to cut a range of pre-activations: the middle of the part where a smooth activation bends.
inline double bending_middle(Interval range) {
  // Smooth activations do nearly all their bending within this distance of 0.
  constexpr double kBendingRange = 4;
  const double from = larger(range.low, smaller(-kBendingRange, 3 * range.high));
  const double to = smaller(range.high, larger(kBendingRange, 3 * range.low));
  return (from + to) / 2;
}

}  // namespace kinkbound::proof
