#pragma once

#include <string_view>

#include "kinkbound/matrix.hpp"

namespace kinkbound::io {

/// Finite numbers between commas. A first line with no number in it is a header.
Matrix parse_numeric_csv(std::string_view text);

}  // namespace kinkbound::io
