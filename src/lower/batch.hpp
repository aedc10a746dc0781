// Whether the first axis of a network's input is a batch.
#pragma once

#include "lower/request.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::shaped {

/// Whether `whole`, the graph for a longer first axis, is `single` on each row. The rows need not
/// be the first axis of its output, but the first of them comes first.
bool acts_row_by_row(const Graph& single, const Graph& whole);

/// If the nodes are `copies` equal graphs side by side, step for step, this leaves one and notes
/// it.
bool keep_one_row(std::vector<GraphNode>& nodes, Index copies, Notes& notes);
void note_fixed_batch(Index copies, Notes& notes);

}  // namespace kinkbound::io::shaped
