#pragma once

#include <filesystem>
#include <string_view>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

/// read_model for bytes in memory. `path` only locates ONNX's external data.
Model model_from_bytes(std::string_view bytes, const std::filesystem::path& path,
                       const ReadOptions& options);

}  // namespace kinkbound::io
