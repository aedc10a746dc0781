#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

/// Empty if the bytes are no whole ONNX model. `path` locates external data.
std::optional<Model> parse_onnx(std::string_view bytes, const std::filesystem::path& path);

}  // namespace kinkbound::io
