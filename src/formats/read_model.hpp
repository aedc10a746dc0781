#pragma once

#include <filesystem>
#include <string_view>

#include "lower/request.hpp"

namespace kinkbound::io {

GraphModel read_request(const std::filesystem::path& path, const ModelRequest& request);

/// read_graph and read_model for bytes in memory. `path` only locates the files beside them.
GraphModel graph_from_bytes(std::string_view bytes, const std::filesystem::path& path,
                            const ModelRequest& request);
Model model_from_bytes(std::string_view bytes, const std::filesystem::path& path,
                       const ReadOptions& options);

}  // namespace kinkbound::io
