#pragma once

#include <string_view>

#include "lower/request.hpp"

namespace kinkbound::io {

bool is_mat(std::string_view bytes);

/// Finds the network among a MATLAB file's variables.
GraphModel parse_mat(std::string_view bytes, const ModelRequest& options);

}  // namespace kinkbound::io
