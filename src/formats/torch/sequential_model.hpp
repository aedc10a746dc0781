#pragma once

#include "formats/torch/sequential.hpp"

namespace kinkbound::io {

/// The network that a Sequential's steps compute in eval mode. Dense steps around one activation
/// are multiplied out into two layers, and any others are kept as stored.
GraphModel model_from_steps(const Pickle& pickle, std::vector<Located> steps,
                            const NamedTensors& weights, const ModelRequest& request);

}  // namespace kinkbound::io
