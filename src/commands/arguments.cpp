#include "commands/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "base/number.hpp"
#include "base/require.hpp"

namespace kinkbound::commands {
namespace {

std::string to_text(std::string_view subject, const Value& value) {
  if (const bool* flag = std::get_if<bool>(&value)) {
    refuse("{} cannot be {}", subject, *flag ? "True" : "False");
  }
  return std::visit([](const auto& plain) { return fmt::format("{}", plain); }, value);
}

std::optional<double> as_number(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    return parse_number(*text);
  }
  if (const auto* whole = std::get_if<std::int64_t>(&value)) {
    return static_cast<double>(*whole);
  }
  const double* number = std::get_if<double>(&value);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::optional<std::int64_t> as_integer(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    return parse_number<std::int64_t>(*text);
  }
  // Python's 1e6 is a count too.
  if (const double* number = std::get_if<double>(&value)) {
    const bool whole = std::abs(*number) <= 0x1p53 && *number == std::floor(*number);
    return whole ? std::optional(static_cast<std::int64_t>(*number)) : std::nullopt;
  }
  const auto* whole = std::get_if<std::int64_t>(&value);
  return whole != nullptr ? std::optional(*whole) : std::nullopt;
}

}  // namespace

std::string option_name(std::string_view keyword) {
  const bool positional = keyword.empty() || keyword[0] < 'a';
  return positional ? std::string(keyword) : fmt::format("`{}`", keyword);
}

double to_number(std::string_view subject, const Value& value) {
  const std::optional<double> number = as_number(value);
  if (!number || !std::isfinite(*number)) {
    refuse("{} needs a finite number, not '{}'", subject, to_text(subject, value));
  }
  return *number;
}

std::int64_t to_integer(std::string_view subject, const Value& value, std::int64_t least,
                        std::int64_t most) {
  const std::optional<std::int64_t> whole = as_integer(value);
  if (!whole) {
    refuse("{} needs a whole number in plain digits, not '{}'", subject, to_text(subject, value));
  }
  require(least <= *whole, "{} needs a whole number of at least {}, not '{}'", subject, least,
          *whole);
  require(*whole <= most, "{} needs a whole number of at most {}, not '{}'", subject, most, *whole);
  return *whole;
}

std::vector<Value> split_at_commas(std::string_view text) {
  std::vector<Value> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    parts.emplace_back(std::string(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

const Value& Arguments::single(std::string_view name) const {
  const auto found = given_.find(name);
  require(found != given_.end(), "{} is required", option_name(name));
  require(std::holds_alternative<Value>(found->second), "{} takes one value, not an array",
          option_name(name));
  return std::get<Value>(found->second);
}

std::vector<Value> Arguments::values(std::string_view name) const {
  if (const std::string* whole = if_text(name)) {
    return split_at_commas(*whole);
  }
  if (!has(name)) {
    return {};
  }
  const auto* many = std::get_if<std::vector<Value>>(&given_.find(name)->second);
  return many != nullptr ? *many : std::vector{single(name)};
}

const std::string& Arguments::operator[](std::string_view name) const {
  const auto* text = std::get_if<std::string>(&single(name));
  require(text != nullptr, "{} must be text or a path", option_name(name));
  return *text;
}

const std::string* Arguments::if_text(std::string_view name) const {
  const auto found = given_.find(name);
  return found == given_.end() ? nullptr
                               : std::get_if<std::string>(std::get_if<Value>(&found->second));
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  return has(name) ? std::optional(to_text(option_name(name), single(name))) : std::nullopt;
}

bool Arguments::flag(std::string_view name) const {
  if (!has(name)) {
    return false;
  }
  const bool* value = std::get_if<bool>(&single(name));
  require(value != nullptr, "{} must be True or False", option_name(name));
  return *value;
}

std::optional<double> Arguments::number(std::string_view name) const {
  if (!has(name)) {
    return std::nullopt;
  }
  const double value = to_number(option_name(name), single(name));
  require(value >= 0, "{} is {}, but must not be negative", option_name(name), value);
  return value;
}

std::optional<std::int64_t> Arguments::integer(std::string_view name, std::int64_t least,
                                               std::int64_t most) const {
  return has(name) ? std::optional(to_integer(option_name(name), single(name), least, most))
                   : std::nullopt;
}

std::int64_t Arguments::required_integer(std::string_view name, std::int64_t least) const {
  return to_integer(option_name(name), single(name), least);
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  std::vector<std::string> all;
  for (const Value& value : values(name)) {
    all.push_back(to_text(option_name(name), value));
  }
  return all;
}

std::vector<double> Arguments::numbers(std::string_view name) const {
  const std::string subject = option_name(name);
  std::vector<double> all;
  for (const Value& value : values(name)) {
    all.push_back(to_number(subject, value));
  }
  return all;
}

std::vector<std::int64_t> Arguments::integers(std::string_view name, std::int64_t least) const {
  const std::string subject = option_name(name);
  std::vector<std::int64_t> all;
  for (const Value& value : values(name)) {
    all.push_back(to_integer(subject, value, least));
  }
  return all;
}

}  // namespace kinkbound::commands
