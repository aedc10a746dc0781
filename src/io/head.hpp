// A model's head. A reader returns the graph before it, with the head's steps named.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/request.hpp"

namespace kinkbound::io {

/// Among a reader's steps: a probability p becomes the pair (1 - p, p).
inline constexpr std::string_view kBothClasses = "both classes";

/// For a reader that has built the whole graph: moves each bare ReLU, tanh or sigmoid at its end
/// into the head, as long as an activation is left before it.
void split_head(GraphModel& model);

/// Keeps, drops or adds a head.
void settle_head(GraphModel& model, const ModelRequest& request);
/// The same as up to version 0.2, where a head was dropped unless `head` kept it.
void settle_head_by_earlier_defaults(GraphModel& model, const ModelRequest& request);
/// Whether those two can give different graphs for what a reader returned.
bool head_default_changed(const Head& head, const ReadOptions& options);

/// Takes a kept head off again.
GraphModel before_head(GraphModel model);

/// "tanh", or "sigmoid and softmax".
std::string head_name(const Head& head);

/// Whether `head` names an activation to add, rather than a choice about the file's own.
bool adds_head(const ReadOptions& options);

/// `graph`, followed by these.
Graph with_activations(const Graph& graph, const std::vector<Activation>& activations);

}  // namespace kinkbound::io
