// The last steps of reading a model, which all formats share.
#pragma once

#include "lower/request.hpp"

namespace kinkbound::io {

/// Does what the request says about the head, the normaliser and the names, and refuses what is
/// left open and what `strict` and `two_layers` rule out.
GraphModel finish_model(GraphModel model, const ModelRequest& request);

/// The part of that which follows the head.
GraphModel finish_after_head(GraphModel model, const ModelRequest& request);

/// Replaces the model's names by those that the options give.
void give_names(GraphModel& model, const ReadOptions& options);

/// Refuses a model that is no two-layer network.
Model two_layer_model(const GraphModel& model);

}  // namespace kinkbound::io
