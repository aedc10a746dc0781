#include "base/printable.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace kinkbound {
namespace {

bool is_harmless(char32_t code) {
  const auto within = [&](char32_t first, char32_t last) { return first <= code && code <= last; };
  const bool control = code < 0x20 || within(0x7f, 0x9f);
  const bool reorders = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return !control && !reorders && !within(0xd800, 0xdfff) && code <= 0x10ffff;
}

// The length in bytes of the first character, or 0 if it must be escaped.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) {
    return is_harmless(lead) ? 1 : 0;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (std::countl_one(next) != 1) {
      return 0;
    }
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 3> kLeastCode{0x80, 0x800, 0x10000};
  return code >= kLeastCode[length - 2] && is_harmless(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = harmless_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace kinkbound
