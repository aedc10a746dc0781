#pragma once

#include <cstdint>
#include <string_view>

namespace kinkbound::io {

struct TableCell {
  enum class Kind : std::uint8_t {
    number,
    truth,    ///< true or false, with the value 1 or 0.
    missing,  ///< Empty, NA and the like, or not finite.
    word,
  };
  Kind kind = Kind::word;
  double value = 0;
  /// The number's decimal point or comma, if it has one.
  char mark = 0;

  [[nodiscard]] bool has_value() const { return kind == Kind::number || kind == Kind::truth; }
};

TableCell read_cell(std::string_view text);

/// Without spaces, tabs and no-break spaces at the ends.
std::string_view trimmed_cell(std::string_view text);
bool equal_but_for_case(std::string_view text, std::string_view lower_case);

/// Such as "1,234" and "1.234", where the mark could also set off thousands.
bool could_be_thousands(std::string_view number);
/// Such as "12%", "$3" and "1,234.5", which are neither read as numbers nor taken for classes.
bool is_formatted_number(std::string_view word);

}  // namespace kinkbound::io
