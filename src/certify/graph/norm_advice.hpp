// Finds the numbers of a claim by the steps' norms.
#pragma once

#include "proof/graph/checker.hpp"

namespace kinkbound {

/// Proves such a bound on the cursor's region, unless the checker is told to stop.
void prove_by_norms(proof::GraphCursor& cursor);

}  // namespace kinkbound
