#pragma once

#include <string_view>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

bool is_mat(std::string_view bytes);

/// Finds the network among a MATLAB file's variables.
Model parse_mat(std::string_view bytes, const ReadOptions& options);

}  // namespace kinkbound::io
