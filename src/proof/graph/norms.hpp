// A bound from the norms of single steps, for graphs too wide for ellipsoids.
//
// On the way back from the output every live entry has a weight d, such that the squared length of
// the output's tangent is at most the sum of d t^2 over the live tangents t. Each node hands its
// weights on to its sources. That is a product of norms in which every channel may be rescaled.
#pragma once

#include "proof/graph/back_substitution.hpp"
#include "proof/tree/claim.hpp"

namespace kinkbound::proof {

/// What the way back asks for, in the order of a claim's `scales`.
struct NormAdvice {
  /// For each term of a node that has several: its share in the Cauchy-Schwarz inequality.
  std::function<double(Index node, Index term)> share;
  /// For a step that `has_step_norm`, given the roots of its output channels' weights: weights for
  /// its input channels, which the way back trusts. Empty if there are none.
  std::function<Vector(Index node, Index term, const Vector& output_scales)> input_weights;
};

/// The bound that follows if the advice is right, or kUnproved.
double bound_by_advice(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                       const NormAdvice& advice, double safety_factor);

/// The same with advice from a claim, which is checked. A claim with no numbers is also bounded by
/// absolute sums, as suits the inf-norm and the 1-norm.
double bound_by_norms(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                      const Claim& claim, double safety_factor);

}  // namespace kinkbound::proof
