#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "lower/request.hpp"

namespace kinkbound::io {

/// Empty if the bytes are no whole ONNX model. `path` locates external data.
std::optional<GraphModel> parse_onnx(std::string_view bytes, const std::filesystem::path& path,
                                     const ModelRequest& request);

}  // namespace kinkbound::io
