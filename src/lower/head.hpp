// A model's head. A reader returns the graph before it, with the head's steps named.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lower/elements.hpp"
#include "lower/request.hpp"

namespace kinkbound::io {

/// Among a reader's steps: a probability p becomes the pair (1 - p, p).
inline constexpr std::string_view kBothClasses = "both classes";

/// A softmax or log-softmax along these axes, as a step of a head. Unless it takes all outputs
/// together, ":COUNT:STRIDE" follows its name. A count of 0 says that it cannot be kept.
std::string softmax_step(const std::string& name, const Shape& shape, const Shape& axes);
/// The same step for the outputs with their axes in this order. Any other step stays as it is.
std::string transposed_step(const std::string& step, const Shape& shape, const Shape& order);

/// For a reader that has built the whole graph: moves each bare softmax at its end into the head,
/// and each ReLU, tanh or sigmoid that leaves an activation before it.
void split_head(GraphModel& model);

/// Says that the graph leaves out its head.
void note_dropped_head(GraphModel& model);
/// Keeps, drops or adds a head.
void settle_head(GraphModel& model, const ModelRequest& request);

/// Takes a kept head off again.
GraphModel before_head(GraphModel model);

/// "tanh", or "sigmoid and softmax".
std::string head_name(const Head& head);

/// Whether `head` names an activation to add, rather than a choice about the file's own.
bool adds_head(const ReadOptions& options);

/// `graph`, followed by these steps of a head.
Graph with_head(const Graph& graph, const std::vector<std::string>& steps);

}  // namespace kinkbound::io
