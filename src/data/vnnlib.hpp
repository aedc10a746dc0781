#pragma once

#include <string_view>
#include <vector>

#include "kinkbound/domain.hpp"

namespace kinkbound::io {

/// read_vnnlib_union for text in memory.
std::vector<Domain> vnnlib_boxes(std::string_view text);

}  // namespace kinkbound::io
