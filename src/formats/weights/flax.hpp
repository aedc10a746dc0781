// What flax.serialization.to_bytes and Flax's older checkpoints write: a tree in MessagePack, whose
// arrays are extensions that hold (shape, type's name, bytes).
#pragma once

#include <string_view>

#include "lower/request.hpp"

namespace kinkbound::io {

bool is_flax(std::string_view bytes);

GraphModel parse_flax(std::string_view bytes, const ModelRequest& request);

}  // namespace kinkbound::io
