#pragma once

#include <string_view>

#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

bool is_safetensors(std::string_view bytes);

/// Checks the header. The result points into `bytes`.
NamedTensors parse_safetensors(std::string_view bytes);

}  // namespace kinkbound::io
