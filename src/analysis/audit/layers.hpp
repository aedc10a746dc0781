// A deep network as test D sees it.
#pragma once

#include "kinkbound/audit.hpp"

namespace kinkbound::auditing {

/// The hidden layers, if the graph is a chain of dense layers with one activation each, and nothing
/// else. A final activation counts as a hidden layer, before an identity.
std::optional<std::vector<HiddenLayer>> dense_chain(const Graph& graph);

/// For such a chain, a proved bound on each layer's spectral norm, biases included. At least 1.
std::vector<double> chain_norms(const Graph& graph);

}  // namespace kinkbound::auditing
