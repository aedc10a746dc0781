// What a user gave a command, by keyword: "time_limit", or "MODEL" for a positional argument.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kinkbound::commands {

/// The command line gives text, and true for a flag. Python gives numbers as they are.
using Value = std::variant<std::string, bool, std::int64_t, double>;

constexpr std::int64_t kLargestInteger = std::numeric_limits<std::int64_t>::max();

/// As messages name an option: `time_limit`. The command line respells that as its flag.
std::string option_name(std::string_view keyword);

/// These throw an InputError that starts with `subject` if the value is of another kind.
double to_number(std::string_view subject, const Value& value);
std::int64_t to_integer(std::string_view subject, const Value& value, std::int64_t least = 0,
                        std::int64_t most = kLargestInteger);

/// The parts between commas.
std::vector<Value> split_at_commas(std::string_view text);

/// The getters return nothing for an option that was not given, and refuse a bad value.
class Arguments {
 public:
  /// One value, or a list.
  using Given = std::variant<Value, std::vector<Value>>;

  void set(std::string name, Given given) { given_[std::move(name)] = std::move(given); }

  [[nodiscard]] bool has(std::string_view name) const { return given_.contains(name); }
  /// The text of an argument that must be there.
  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  /// Null unless the argument was given as one text.
  [[nodiscard]] const std::string* if_text(std::string_view name) const;
  /// A number is written out.
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const;
  /// Finite and not negative.
  [[nodiscard]] std::optional<double> number(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name, std::int64_t least = 0,
                                                    std::int64_t most = kLargestInteger) const;
  [[nodiscard]] std::int64_t required_integer(std::string_view name, std::int64_t least = 0) const;

  /// Each takes a list, one value, or a text with commas between the values.
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name,
                                                   std::int64_t least = 0) const;

 private:
  [[nodiscard]] const Value& single(std::string_view name) const;
  [[nodiscard]] std::vector<Value> values(std::string_view name) const;

  std::map<std::string, Given, std::less<>> given_;
};

}  // namespace kinkbound::commands
