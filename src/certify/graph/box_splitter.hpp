// Branching on the inputs alone, for smooth graphs with few of them.
#pragma once

#include <optional>

#include "proof/graph/region.hpp"

namespace kinkbound {

class BoxSplitter {
 public:
  /// Whether all units are smooth, and Taylor bounds can close the gap.
  [[nodiscard]] static bool suits(const proof::GraphProblem& problem);

  /// On R^d, `scale` is a length at which the units bend.
  BoxSplitter(const proof::GraphRegion& region, double scale);

  /// Into charts, or across the side along which the first units change most.
  [[nodiscard]] std::optional<proof::Split> split() const;

 private:
  const proof::GraphRegion& region_;
  double chart_size_;
  /// For each coordinate of (x, w).
  Vector sensitivities_;
};

/// The middle of a region's box, in which w is 1.
Vector box_center(const proof::InputRegion& region);

/// Weights on the box's faces that show it to miss the ball. Empty if it does not.
std::vector<proof::Multiplier> faces_beyond_ball(const proof::InputRegion& region);

}  // namespace kinkbound
