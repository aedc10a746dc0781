#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kinkbound::io {

/// The text in UTF-8, with no byte-order mark. It lies in `bytes` or, if converted, in `storage`.
std::string_view as_utf8(std::string_view bytes, std::string& storage,
                         std::vector<std::string>& assumptions);

/// Converts UTF-16 (`unit` 2) or UTF-32 (`unit` 4).
std::string wide_to_utf8(std::string_view bytes, size_t unit, bool big_endian);

}  // namespace kinkbound::io
