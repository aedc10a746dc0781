#pragma once

#include <numeric>
#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound {

/// The numbers below `count`, in an order of which every beginning is spread evenly over them. Work
/// that is cut short in this order favours no part of a table.
inline std::vector<Index> spread_order(Index count) {
  auto stride = static_cast<Index>(0.618 * static_cast<double>(count)) + 1;
  while (count > 0 && std::gcd(stride, count) != 1) {
    ++stride;
  }
  std::vector<Index> order(count);
  for (Index k = 1; k < count; ++k) {
    order[k] = (order[k - 1] + stride) % count;
  }
  return order;
}

}  // namespace kinkbound
