// Back-substitution at the cost of the receptive fields. A few units that lie near each other in
// the image go back together, and only the entries that they reach have coefficients. A convolution
// works on the smallest window that holds those. linear_sums.hpp accounts for the rounding.
#pragma once

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

/// What a row costs beside its products, for each column.
constexpr double kWorkPerPatchRow = 40;

/// The entries of one node to narrow, and what is known before it.
struct PatchTask {
  const GraphProblem& problem;
  double safety_factor;
  const std::vector<int>& levels;
  Index top;
  /// Neighbours in this list should be neighbours in the image.
  std::span<const Index> entries;
  std::span<const Interval> values;
  Ranges& ranges;
  const InputRegion& region;
  double largest_sum = largest_entry(ranges.absolute_sums);
};

/// Passes through `depth` layers of units, on the thread budget.
void narrow_by_patches(const PatchTask& task, int depth);
/// The greatest depth that takes about `work` multiplications at most, or -1. Sets `work` to what
/// that depth takes.
int affordable_depth(const PatchTask& task, double& work);

/// The height and width of the images that a convolution gives.
inline std::array<std::uint32_t, 2> image_sides(const LinearOperator& step) {
  const auto& [down, across] = step.shape().axes;
  const bool plain = step.kind() == LinearOperator::Kind::convolution;
  return {static_cast<std::uint32_t>(plain ? down.output : down.input),
          static_cast<std::uint32_t>(plain ? across.output : across.input)};
}

}  // namespace kinkbound::proof
