// Pooling as steps of a graph. Images are stored plane by plane, and then row by row.
#pragma once

#include <span>
#include <vector>

#include "model/graph.hpp"

namespace kinkbound::io {

/// The input positions that each output position reads along one axis, in rising order.
struct AxisWindows {
  Index input = 0;
  std::vector<std::vector<Index>> members;
  /// What an average divides each window's sum by.
  std::vector<Index> divisors;
};

/// With `counts_padding` an average counts the padding, of which `padding_after` follows the input.
AxisWindows sliding_windows(const Convolution::Axis& axis, bool counts_padding = false,
                            Index padding_after = 0);

/// With one member a window this is upsampling, and a window with none is zero padding.
LinearOperator average_pool(Index planes, std::span<const AxisWindows> axes);

/// One axis at a time, from the last: across a row first, and then down.
GraphBuilder::Value max_pool(GraphBuilder& builder, GraphBuilder::Value x, Index planes,
                             std::span<const AxisWindows> axes);

/// The largest entry of `x` in each group, by a balanced tree of max(a, b) = b + relu(a - b).
GraphBuilder::Value group_maxima(GraphBuilder& builder, GraphBuilder::Value x,
                                 std::vector<std::vector<Index>> groups);

/// `x` with each group's entries in falling order. The groups are disjoint, and have one size. A
/// pair takes one unit, which both its maximum and its minimum read.
GraphBuilder::Value sorted_groups(GraphBuilder& builder, GraphBuilder::Value x,
                                  const std::vector<std::vector<Index>>& groups);

}  // namespace kinkbound::io
