// A second-order bound on the Jacobian over a small box, by Taylor models of degree 1.
//
// With x = center + radius * t for t in [-1, 1]^d, every value is kept as an affine function of t
// plus a remainder, and so is its gradient. The remainders shrink with the square of the box. The
// norm of an affine function is convex, so that the largest is at a corner.
//
// These steps are part of certificate format 2. Even a narrower enclosure of one unit moves the
// models after it, and can raise a leaf over its stored bound. A better method needs a new claim.
#pragma once

#include "proof/graph/region.hpp"

namespace kinkbound::proof {

constexpr Index kMostTaylorInputs = 10;

/// On a range, the slope is within `error` of slope + curvature * (u - center).
struct SlopeLine {
  double slope;
  double curvature;
  double error;
  double steepest;
};

/// `center` must lie in the range.
SlopeLine slope_line_on(const Activation& activation, double center, Interval range);

/// Takes one entry's row of models, and its two errors, through an activation.
void pass_taylor_unit(const Activation& activation, Index inputs, double* row, double* errors,
                      double share);

class TaylorBound {
 public:
  TaylorBound(const GraphProblem& problem, double safety_factor);

  /// Whether the inputs are few enough, and the graph small enough.
  [[nodiscard]] static bool applies_to(const GraphProblem& problem);
  /// A bound on the region's slices of the Jacobian, or kUnproved. If `stated` is not 0, the bound
  /// may be as large as that.
  double prove(const GraphRegion& region, double stated);
  /// After a proof: how much of its bound is the remainder.
  [[nodiscard]] double remainder() const { return remainder_; }
  /// In a general graph, also how much each input widens the ranges of the nodes that bend.
  [[nodiscard]] const Vector& blame() const { return blame_; }

 private:
  struct Models {
    /// One row an entry: the value's constant and its d coefficients, then the gradient's constant
    /// and its d coefficients, each of d numbers.
    Matrix rows;
    /// One row an entry: the remainders of its value and of its gradient, in the 2-norm. Once the
    /// node is done, they include the rounding of the sums that will read it.
    Matrix errors;
  };

  void map_sources(Index index);
  void pass_units(Index index);
  void add_blame(const GraphRegion& region, const Models& models);
  void charge_rounding(Models& models) const;
  double largest_at_corners(const SidePart& inputs, const SidePart& outputs, double enough);
  [[nodiscard]] double norm_or_more(const Matrix& matrix, double enough) const;

  const GraphProblem& problem_;
  double safety_factor_;
  Index inputs_;
  /// At least the relative error of any sum here.
  double share_;
  std::vector<Models> models_;
  /// Each node's dense steps with every weight made absolute.
  std::vector<std::vector<Matrix>> absolute_weights_;
  Matrix points_;
  Matrix values_;
  Matrix slopes_;
  Matrix parts_;
  Matrix jacobian_;
  double remainder_ = 0;
  Vector blame_;
};

}  // namespace kinkbound::proof
