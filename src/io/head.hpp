// The last steps of reading a model, which all formats share. A reader returns the graph before its
// head, with the head's steps named, and `finish_model` does what the request says.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/request.hpp"

namespace kinkbound::io {

/// For a reader that has built the whole graph: moves each bare ReLU, tanh or sigmoid at its end
/// into the head, as long as an activation is left before it.
void split_head(GraphModel& model);

/// Keeps, drops or adds a head, and refuses what `strict` and `two_layers` rule out.
GraphModel finish_model(GraphModel model, const ModelRequest& request);

/// Whether `head` names an activation to add, rather than a choice about the file's own.
bool adds_head(const ReadOptions& options);

/// The head's steps up to the first that is no activation, such as a softmax.
std::vector<Activation> head_activations(const Head& head);

/// `graph`, followed by these.
Graph with_activations(const Graph& graph, const std::vector<Activation>& activations);

/// Refuses a model that is no two-layer network.
Model two_layer_model(const GraphModel& model);

}  // namespace kinkbound::io
