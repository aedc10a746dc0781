#pragma once

#include <filesystem>
#include <string>

#include "kinkbound/network.hpp"

namespace kinkbound::io {

enum class ModelFormat { onnx, safetensors };

/// The format that the path's extension names. Throws InputError for any other, so call it before
/// long work.
ModelFormat model_format(const std::filesystem::path& path);

/// The files' contents, for a valid network.
std::string safetensors_bytes(const Network& network);
std::string onnx_bytes(const Network& network);

}  // namespace kinkbound::io
