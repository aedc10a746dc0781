// Whether the first axis of a network's input is a batch.
#pragma once

#include "kinkbound/graph.hpp"

namespace kinkbound::io::shaped {

/// Whether `whole`, the graph for a longer first axis, is `single` on each row. The rows need not
/// be the first axis of its output, but the first of them comes first.
bool acts_row_by_row(const Graph& single, const Graph& whole);

}  // namespace kinkbound::io::shaped
