#include "base/printable.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>

namespace kinkbound {
namespace {

bool is_harmless(char32_t code) {
  const auto within = [&](char32_t first, char32_t last) { return first <= code && code <= last; };
  const bool control = code < 0x20 || within(0x7f, 0x9f);
  const bool reorders = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return !control && !reorders;
}

// The length in bytes of the first character, or 0 if it must be escaped.
std::size_t harmless_length(std::string_view text) {
  const std::string_view first = text.substr(0, 4);
  const char* next = first.begin();
  const bool is_character = utf8::find_invalid(first.begin(), first.end()) != first.begin();
  return is_character && is_harmless(utf8::next(next, first.end())) ? next - first.begin() : 0;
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

std::string in_quotes(std::string_view text) {
  constexpr size_t kMaxQuotedLength = 120;
  return "'" + printable(text.substr(0, kMaxQuotedLength)) +
         (text.size() > kMaxQuotedLength ? "...'" : "'");
}

}  // namespace kinkbound
