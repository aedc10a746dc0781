#pragma once

#include <string_view>

#include "kinkbound/domain.hpp"

namespace kinkbound::io {

/// read_vnnlib for text in memory.
Domain vnnlib_box(std::string_view text);

}  // namespace kinkbound::io
