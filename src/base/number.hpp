// The one parser of numbers in text. It does not depend on the locale.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace kinkbound {

/// The number that is all of `text`, if T holds it. A leading plus is allowed.
template <typename T = double>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  T value{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

}  // namespace kinkbound
