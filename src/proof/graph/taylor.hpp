// A second-order bound on the Jacobian over a small box, by Taylor models of degree 1.
//
// With x = center + radius * t for t in [-1, 1]^d, every value is kept as an affine function of t
// plus a remainder, and so is its gradient. The remainders shrink with the square of the box. The
// norm of an affine function is convex, so that the largest is at a corner.
#pragma once

#include "proof/graph/region.hpp"

namespace kinkbound::proof {

constexpr Index kMostTaylorInputs = 10;

class TaylorBound {
 public:
  TaylorBound(const GraphProblem& problem, double safety_factor);

  /// Whether the inputs are few enough, and the graph small enough.
  [[nodiscard]] static bool applies_to(const GraphProblem& problem);
  /// A bound on the region's lines of the Jacobian, or kUnproved. If `stated` is not 0, the bound
  /// may be as large as that.
  double prove(const GraphRegion& region, double stated);
  /// After a proof: how much of its bound is the remainder.
  [[nodiscard]] double remainder() const { return remainder_; }

 private:
  /// One row an entry: the value's constant and its d coefficients, then the gradient's constant
  /// and its d coefficients, each of d numbers.
  struct Models {
    Matrix rows;
    Vector value_error;
    /// In the 2-norm.
    Vector gradient_error;
    /// At least the sum of the absolute terms of the value, and of the lengths of the gradient's.
    Vector value_size;
    Vector gradient_size;
  };

  void map_sources(Index index);
  void pass_unit(const Activation& activation, Models& models, Index j) const;
  void measure(Models& models) const;
  double largest_at_corners(const SidePart& inputs, const SidePart& outputs, double enough);
  [[nodiscard]] double norm_or_more(const Matrix& matrix, double enough) const;

  const GraphProblem& problem_;
  double safety_factor_;
  Index inputs_;
  std::vector<Models> models_;
  double remainder_ = 0;
};

}  // namespace kinkbound::proof
