#pragma once

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound {

/// Estimates |output weight| * (steepest slope) * |hidden weight| + |skip|, the bound that people
/// use without a solver. Always finite.
double norm_product(const Network& network, const Question& question);

}  // namespace kinkbound
