// Readers make a node of each slice, transpose and scaling, and every bound pays for each node.
#pragma once

#include "model/graph.hpp"

namespace kinkbound::io::rewrite {

/// Merges affine nodes into their readers, wherever that rounds nothing and adds no weights.
Graph fused(const Graph& graph);

/// The graph of these nodes, without those that the last does not depend on.
Graph rebuilt(const std::vector<GraphNode>& nodes);

/// Whether the step is sparse, or a single row or column.
bool is_light(const LinearOperator& step);

}  // namespace kinkbound::io::rewrite
