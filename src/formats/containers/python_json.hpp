#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace kinkbound::io {

/// JSON as Python writes it, where NaN and Infinity become null. `owner` is such as "the Keras
/// model's description". Throws InputError if it is damaged, or past 64 MiB or 100 levels.
nlohmann::json parse_python_json(std::string_view text, std::string_view owner);

}  // namespace kinkbound::io
