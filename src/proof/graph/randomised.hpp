// A randomised test of an ellipsoid claim, with no dense matrix. docs/theory/wide.md proves it.
//
// Conjugate gradients on I - M'M start from eight vectors that the operating system draws. If the
// norm of M is 1 or more, a residual's part along the top singular vector never shrinks. So all
// eight residuals become small only if all eight vectors happened to miss that direction.
#pragma once

#include "proof/graph/deviation_map.hpp"

namespace kinkbound::proof {

/// A test gives up after this many products with M'M.
constexpr int kMostTestSteps = 5000;

/// The claim's own bound if it passes, or kUnproved. Of all the calls in one process, the chance
/// that any passes a false claim is under 2^-64.
double prove_randomised(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                        const Claim& claim, double safety_factor);

/// The map that a test with this safety factor would take, for estimates.
std::optional<DeviationMap> map_of_claim(const GraphProblem& problem, const Ranges& ranges,
                                         SliceRange slices, const Claim& claim,
                                         double safety_factor);

}  // namespace kinkbound::proof
