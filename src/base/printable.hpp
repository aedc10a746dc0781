#pragma once

#include <string>
#include <string_view>

namespace kinkbound {

/// `text` made safe for a terminal: control characters, marks that reorder text, and bytes that are
/// not UTF-8 are written as \xNN.
std::string printable(std::string_view text);

/// Text from a file, fit for a message: in quotes, short, and printable.
std::string in_quotes(std::string_view text);

}  // namespace kinkbound
