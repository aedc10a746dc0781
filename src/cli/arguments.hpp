#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kinkbound::cli {

/// The finite number, or the whole number, that is all of `text`. Otherwise they throw an
/// InputError that names `option`.
double parse_number(std::string_view option, std::string_view text);
std::int64_t parse_integer(std::string_view option, std::string_view text, std::int64_t least = 0,
                           std::int64_t most = std::numeric_limits<std::int64_t>::max());
/// The two sides of the one comma in `text`.
std::pair<std::string, std::string> parse_pair(std::string_view option, std::string_view text);

/// What the user gave, under the names that the command declared (for "-o,--out", the last).
/// The getters return nothing for an option that was not given, and refuse a bad value.
class Arguments {
 public:
  void set(std::string name, std::string value) { values_[std::move(name)] = std::move(value); }

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  /// The value of an argument that must be there.
  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  /// The parts between commas.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
  /// Finite and not negative.
  [[nodiscard]] std::optional<double> number(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(
      std::string_view name, std::int64_t least = 0,
      std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace kinkbound::cli
