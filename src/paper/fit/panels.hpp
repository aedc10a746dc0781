#pragma once

#include <algorithm>

#include "base/narrow.hpp"
#include "base/parallel.hpp"

namespace kinkbound::fitting {

/// c = a * b, or c += a * b. While `a` and a panel of `b` stay in the caches, as they do at the
/// usual sizes of a training step, multiplying panel by panel saves BLAS's clearing and packing.
inline void multiply_by_panels(View<float> c, View<const float> a, View<const float> b,
                               bool add = false) {
  constexpr Index kPanel = 32;
  constexpr Index kMostDepth = 192;
  constexpr Index kMostCached = Index{1} << 17;
  const bool cached = !b.transposed && a.cols <= kMostDepth && a.rows * a.cols <= kMostCached;
  const Index panels = cached ? c.cols / kPanel : 0;
  const auto share = [&](Index begin, Index end) {
    const ThreadBudget alone(1);
    for (Index first = begin * kPanel; first < end * kPanel; first += kPanel) {
      narrow_multiply(c.col_range(first, first + kPanel), a, b.col_range(first, first + kPanel),
                      add);
    }
  };
  parallel_ranges(panels, static_cast<double>(panels * a.rows * a.cols), std::cref(share));
  const View<float> rest = c.col_range(panels * kPanel, c.cols);
  if (!b.transposed && rest.cols % kLanes == 0) {
    narrow_multiply(rest, a, b.col_range(panels * kPanel, c.cols), add);
  } else {
    multiply(rest, a, b.col_range(panels * kPanel, c.cols), 1, add ? 1 : 0);
  }
}

}  // namespace kinkbound::fitting
