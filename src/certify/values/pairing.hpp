#pragma once

#include "proof/values/graph.hpp"

namespace kinkbound {

/// Pairs the nodes with units of two networks in their order, and in them the units whose
/// pre-activations are nearly equal at the rows of `samples`. Widths and orders may differ.
std::vector<proof::NodePairing> pair_units(const Graph& first, const Graph& second,
                                           const Matrix& samples);

}  // namespace kinkbound
