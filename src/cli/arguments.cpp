#include "cli/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/require.hpp"

namespace kinkbound::cli {
namespace {

template <typename T>
std::optional<T> parse_whole_text(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  T value{};
  const char* end = text.data() + text.size();
  const std::from_chars_result parsed = std::from_chars(text.data(), end, value);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace

double parse_number(std::string_view option, std::string_view text) {
  const std::optional<double> value = parse_whole_text<double>(text);
  require(value && std::isfinite(*value), "{} needs a finite number, not '{}'", option, text);
  return *value;
}

std::int64_t parse_integer(std::string_view option, std::string_view text, std::int64_t least,
                           std::int64_t most) {
  const std::optional<std::int64_t> value = parse_whole_text<std::int64_t>(text);
  require(value.has_value(), "{} needs a whole number in plain digits, not '{}'", option, text);
  require(least <= *value, "{} needs a whole number of at least {}, not '{}'", option, least, text);
  require(*value <= most, "{} needs a whole number of at most {}, not '{}'", option, most, text);
  return *value;
}

std::pair<std::string, std::string> parse_pair(std::string_view option, std::string_view text) {
  require(std::count(text.begin(), text.end(), ',') == 1,
          "{} needs two values with a comma between them, not '{}'", option, text);
  const std::size_t comma = text.find(',');
  return {std::string(text.substr(0, comma)), std::string(text.substr(comma + 1))};
}

const std::string& Arguments::operator[](std::string_view name) const {
  const auto found = values_.find(name);
  require(found != values_.end(), "{} is required", name);
  return found->second;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  return has(name) ? std::optional((*this)[name]) : std::nullopt;
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  std::vector<std::string> parts;
  const std::optional<std::string> whole = text(name);
  for (size_t start = 0; whole && start <= whole->size();) {
    const size_t end = std::min(whole->find(',', start), whole->size());
    parts.push_back(whole->substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::optional<double> Arguments::number(std::string_view name) const {
  if (!has(name)) {
    return std::nullopt;
  }
  const double value = parse_number(name, (*this)[name]);
  require(value >= 0, "{} is {}, but must not be negative", name, value);
  return value;
}

std::optional<std::int64_t> Arguments::integer(std::string_view name, std::int64_t least,
                                               std::int64_t most) const {
  return has(name) ? std::optional(parse_integer(name, (*this)[name], least, most)) : std::nullopt;
}

}  // namespace kinkbound::cli
