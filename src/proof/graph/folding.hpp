// An ellipsoid claim at a cost that follows its units, and not the whole graph.
//
// Once every unit is given its middle slope, the graph is linear in the input and in the listed
// units' deviations e. One pass back for each listed unit and each output finds that linear map. It
// is a small graph of its own, on which the claim says the same. Its rounding grows with the
// product of the layers' absolute norms, so it is no help in very deep networks.
#pragma once

#include "proof/graph/ellipsoid.hpp"

namespace kinkbound::proof {

/// As `EllipsoidBound::prove`.
double prove_folded(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                    const Claim& claim, double safety_factor);

}  // namespace kinkbound::proof
