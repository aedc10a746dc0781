// One pass over the graph that a reader has built, for all formats.
#pragma once

#include "lower/request.hpp"

namespace kinkbound::io::rewrite {

/// Added to a value in place of -infinity.
constexpr double kMasked = -0x1p1000;

/// The same function with fewer nodes, and with one node for each function that is spelt out: see
/// spellings.hpp and fusion.hpp. A graph with no coupling and no elementary function stays as it
/// is, since stored certificates name it. The inputs from `first_state` on are a cell's state.
Graph simplified(Graph graph, Notes& notes, std::optional<Index> first_state = {});

/// Throws InputError if `kMasked` was added to a value that no softmax has left out.
void require_no_masked_value(const Graph& graph);

}  // namespace kinkbound::io::rewrite
