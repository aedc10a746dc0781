#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/dataset.hpp"

namespace kinkbound::io {

/// Finite numbers between commas. A first line with no number in it is a header.
Matrix parse_numeric_csv(std::string_view text);

/// The cells of each line that is not blank.
std::vector<std::vector<std::string_view>> csv_cells(std::string_view text);

}  // namespace kinkbound::io
