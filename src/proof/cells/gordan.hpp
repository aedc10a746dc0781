// Gordan's alternative, decided exactly: either some x makes all <row, x> positive, or a sum of the
// rows with nonnegative weights, not all 0, is 0.
#pragma once

#include <gmpxx.h>

#include <vector>

namespace kinkbound::proof {

/// Whether there is such a sum. The rows must be of one length, and there must be one at least.
bool some_sum_cancels(const std::vector<std::vector<mpz_class>>& rows);

}  // namespace kinkbound::proof
