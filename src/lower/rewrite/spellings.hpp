// Finds functions that a graph spells in several steps. One node for each has a far closer bound.
//
//   x * x                              the square
//   x * sigmoid(x), 1 / (1 + exp(x))   SiLU and the sigmoid
//   sqrt(sum(u * u) + epsilon)         a length
//   u / that, u / max(length, least)   a normalisation
//   exp(u) / sum(exp(u)), log(sum)     a softmax and a log-sum-exp
//   a softmax of masked values         that of the others
//   a product with a constant          a linear step
//   o * tanh(f * c + i * g)            an LSTM's output, where c is an input
#pragma once

#include "lower/request.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::rewrite {

/// Adding this or less to a softmax's entry masks it. Models use the least float of their type.
constexpr double kMaskLevel = -1e30;
bool has_masks(const std::vector<GraphNode>& nodes);

/// Empty if there is nothing to find. Only inputs from `first_state` on count as an LSTM's c.
std::optional<Graph> respelt(const Graph& graph, Notes& notes, std::optional<Index> first_state);

}  // namespace kinkbound::io::rewrite
