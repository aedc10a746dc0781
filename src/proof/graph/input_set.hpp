// The inputs on which a linear bound must hold: a box, and perhaps a ball that cuts it down.
#pragma once

#include "proof/graph/problem.hpp"
#include "proof/tree/input_region.hpp"

namespace kinkbound::proof {

/// What the balls |(x - center) / scale| <= radius around many rows share.
struct BallShape {
  /// `ball_norm` is the 1-norm or the 2-norm. An input whose scale is 0 does not change.
  BallShape(const GraphProblem& problem, Norm ball_norm, Vector input_scale);

  Norm norm;
  Vector scale;
  /// For each entry of each node, at least how far a ball of radius 1 moves its terms in the input.
  Vector reach;
};

/// A view, which what it was made from must outlive.
struct InputSet {
  InputSet(const InputRegion& region)  // NOLINT: implicit by design
      : box(region.box()),
        boxed(region.boxed()),
        plain(region.pivot() == region.input_count()),
        center(region.domain().center().data()),
        radius(region.domain().radius()) {}
  /// The last side of `sides` is [1, 1]. With no `ball`, the set is that box.
  InputSet(std::span<const Interval> sides, const BallShape* ball, const double* row, double reach)
      : box(sides), center(row), radius(ball != nullptr ? reach : 0), shape(ball) {}

  /// Over (x, w), as in InputRegion.
  std::span<const Interval> box;
  /// False on R^d outside any chart.
  bool boxed = true;
  /// Whether w is 1.
  bool plain = true;
  const double* center;
  /// 0 if there is no ball.
  double radius;
  /// Null for a domain's own ball, which is in the plain 2-norm.
  const BallShape* shape = nullptr;
};

}  // namespace kinkbound::proof
