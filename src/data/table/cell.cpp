#include "data/table/cell.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "lower/elements.hpp"

namespace kinkbound::io {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00a0";
constexpr std::string_view kMinusSign = "\u2212";
constexpr std::array<std::string_view, 14> kMissingValues{
    "",    "na",      "n/a",     "#n/a",  "<na>",  "null",   "?",
    "\\n", "missing", "#div/0!", "#num!", "#ref!", "#name?", "#value!"};

TableCell number_cell(double value, char mark) {
  return {std::isfinite(value) ? TableCell::Kind::number : TableCell::Kind::missing, value, mark};
}

}  // namespace

TableCell read_cell(std::string_view text) {
  if (const auto value = parse_number(text)) {
    return number_cell(*value, std::ranges::find(text, '.') != text.end() ? '.' : '\0');
  }
  std::string plain(text);
  if (text.starts_with(kMinusSign)) {
    plain.replace(0, kMinusSign.size(), 1, '-');
  }
  const size_t place = plain.find_first_of(".,");
  const char mark = place == std::string::npos ? '\0' : plain[place];
  if (mark == ',') {
    plain[place] = '.';
  }
  if (const auto value = parse_number(plain)) {
    return number_cell(*value, mark);
  }
  const auto spells = [&](std::string_view word) { return equal_but_for_case(text, word); };
  if (spells("true") || spells("false")) {
    return {.kind = TableCell::Kind::truth, .value = spells("true") ? 1.0 : 0.0};
  }
  return {.kind = std::ranges::any_of(kMissingValues, spells) ? TableCell::Kind::missing
                                                              : TableCell::Kind::word};
}

std::string_view trimmed_cell(std::string_view text) {
  while (!text.empty()) {
    if (text.front() == ' ' || text.front() == '\t') {
      text.remove_prefix(1);
    } else if (text.back() == ' ' || text.back() == '\t') {
      text.remove_suffix(1);
    } else if (text.starts_with(kNoBreakSpace)) {
      text.remove_prefix(kNoBreakSpace.size());
    } else if (text.ends_with(kNoBreakSpace)) {
      text.remove_suffix(kNoBreakSpace.size());
    } else {
      break;
    }
  }
  return text;
}

bool equal_but_for_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char letter, char lower) {
    return (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) == lower;
  });
}

bool could_be_thousands(std::string_view number) {
  number.remove_prefix(std::min(number.find_first_of("0123456789.,"), number.size()));
  const size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number[0] != '0' && number.size() == mark + 4 &&
         number.find_first_of("eE") == std::string_view::npos;
}

bool is_formatted_number(std::string_view word) {
  // The search is by bytes, which is close enough for the signs outside ASCII.
  const size_t first_digit = word.find_first_of("0123456789");
  return first_digit != std::string_view::npos &&
         word.find_first_not_of("0123456789+-.,'_ ()%$€£¥’\u00a0\u202f\u2212") ==
             std::string_view::npos &&
         word.substr(first_digit, word.size() - first_digit - 1).find('-') ==
             std::string_view::npos &&
         !word.ends_with('+');
}

}  // namespace kinkbound::io
