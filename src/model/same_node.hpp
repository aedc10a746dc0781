#pragma once

#include "model/graph.hpp"

namespace kinkbound {

/// Whether both apply the same weights to the same sources, however these are stored. The nodes
/// before them must have the same sizes.
bool is_same_node(const GraphNode& one, const GraphNode& other);

}  // namespace kinkbound
