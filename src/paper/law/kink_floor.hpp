// The floor for one output of a two-layer network with a given number of kinks.
#pragma once

#include "paper/law/claim.hpp"

namespace kinkbound::law {

/// The largest of tests A1 to C, F, F1 and F2. Which that is does not depend on the data, so the
/// choice costs no probability.
ScalarFloor kink_floor(const FloorClaim& claim, double kinks, FloorRange range);

}  // namespace kinkbound::law
