#pragma once

#include <algorithm>
#include <array>

#include "kinkbound/matrix.hpp"
#include "proof/arithmetic/extremes.hpp"

namespace kinkbound::proof {

/// Two sums over k < count of the pairs that terms(k) returns, in an order that can be vectorised.
template <typename Terms>
[[gnu::always_inline]] inline std::array<double, 2> lane_sums(Index count, const Terms& terms) {
  constexpr Index kChunk = 128;
  constexpr Index kWays = 8;
  double firsts[kChunk];
  double seconds[kChunk];
  const Index used = smaller(kChunk, (count + kWays - 1) / kWays * kWays);
  for (Index k = 0; k < used; ++k) {
    firsts[k] = seconds[k] = 0;
  }
  for (Index start = 0; start < count; start += kChunk) {
    const Index length = smaller(kChunk, count - start);
#pragma GCC ivdep
    for (Index k = 0; k < length; ++k) {
      const auto [first, second] = terms(start + k);
      firsts[k] += first;
      seconds[k] += second;
    }
  }
  double ways[2][kWays] = {};
  for (Index start = 0; start < used; start += kWays) {
    for (Index way = 0; way < kWays; ++way) {
      ways[0][way] += firsts[start + way];
      ways[1][way] += seconds[start + way];
    }
  }
  std::array<double, 2> sums{};
  for (Index way = 0; way < kWays; ++way) {
    sums[0] += ways[0][way];
    sums[1] += ways[1][way];
  }
  return sums;
}

}  // namespace kinkbound::proof
