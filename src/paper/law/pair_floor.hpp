// Test P, for every function: rows of opposite signs are about sqrt(2) apart on average.
#pragma once

#include "paper/law/claim.hpp"

namespace kinkbound::law {

/// 0 unless the labels are signs on the sphere. It needs only the good events, so it has no share.
ScalarFloor pair_floor(const ScalarLaw& law, double mse);

}  // namespace kinkbound::law
