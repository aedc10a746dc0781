#pragma once

#include <functional>

#include "certify/ridge/relaxation.hpp"
#include "proof/ridge/checker.hpp"

namespace kinkbound {

/// Solves the relaxation at the cursor until a bound within 0.05% of its optimum is proved. Once
/// `stop()` is true it proves what the last step allows.
LowRank bound_root(proof::RidgeCursor& cursor, Random& random, const std::function<bool()>& stop);

/// Proves the claim at the least bound above `unreachable` that its weights allow, to within
/// `tolerance`.
void prove_tightly(proof::RidgeCursor& cursor, proof::Claim& claim, double unreachable,
                   double tolerance);

}  // namespace kinkbound
