#include "data/table/sample.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMostSampleRows = 200;
constexpr size_t kLeastSampleRows = 6;
constexpr Index kEnoughSampleCells = 50'000;

Sample sample_with(TextPlace start, char separator) {
  Sample sample{.separator = separator, .rows = {}};
  Records records(start, separator);
  std::string_view comment;
  Index cells = 0;
  while (sample.rows.size() < kMostSampleRows &&
         (sample.rows.size() < kLeastSampleRows || cells < kEnoughSampleCells) && records.next()) {
    if (is_comment(records, 0)) {
      std::string_view rest = records.start().rest;
      comment = trimmed_cell(take_line(rest));
    } else if (records.width() > 0) {
      const auto texts = std::span(records.cells()).first(records.width());
      SampleRow row{.start = records.start(), .texts = {texts.begin(), texts.end()}};
      row.comment = std::exchange(comment, {});
      std::ranges::transform(texts, std::back_inserter(row.cells), read_cell);
      cells += row.width();
      sample.rows.push_back(std::move(row));
    }
  }
  return sample;
}

// How well a separator explains the rows: the digits that it leaves in whole cells of numbers.
// The first half is skipped, as it may be a title.
Index digits_set_apart(const Sample& sample, bool only_labels) {
  Index digits = 0;
  for (const SampleRow& row : std::span(sample.rows).subspan(sample.rows.size() / 2)) {
    const bool is_phrase =
        only_labels && sample.separator == ' ' && row.count(TableCell::Kind::word) > 0;
    if (row.width() < 2 || is_phrase) {
      continue;
    }
    digits += sample.separator == ' ' ? 0 : 1;
    for (Index j = 0; j < row.width(); ++j) {
      const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
      digits += row.cells[j].has_value() ? 1 + std::ranges::count_if(row.texts[j], is_digit) : 0;
    }
  }
  return digits;
}

// Excel's first line "sep=;".
std::optional<char> declared_separator(std::string_view line) {
  if (line.starts_with('"') && line.size() >= 7 && line[6] == '"') {
    line = line.substr(1, 5);
  }
  if (line.size() < 5 || !equal_but_for_case(line.substr(0, 4), "sep=") ||
      line.find_first_not_of(line[4], 4) != std::string_view::npos) {
    return std::nullopt;
  }
  return line[4];
}

}  // namespace

Index SampleRow::count(TableCell::Kind kind) const {
  return std::ranges::count(cells, kind, &TableCell::kind);
}

bool is_comment(const Records& row, Index width) {
  if (!row.starts_with_hash()) {
    return false;
  }
  const std::string_view first = row.cells().front();
  if (first.size() <= 1 || first[1] == ' ' || first[1] == '#') {
    return true;
  }
  if (width > 0) {
    return row.width() != width;
  }
  return read_cell(first).kind != TableCell::Kind::missing &&
         (row.width() < 2 || !read_cell(row.cells()[1]).has_value());
}

Sample sample_table(std::string_view text, bool only_labels) {
  std::string_view rest = text;
  if (const auto separator = declared_separator(take_line(rest))) {
    return sample_with({.rest = rest, .line = 2}, *separator);
  }
  std::optional<Sample> best;
  Index best_digits = 0;
  std::string first_failure;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    try {
      Sample sample = sample_with({.rest = text}, separator);
      const Index digits = digits_set_apart(sample, only_labels);
      // With one column no separator scores, and the comma stands.
      if (digits > best_digits || (best_digits == 0 && separator == ',')) {
        best_digits = digits;
        best = std::move(sample);
      }
    } catch (const InputError& error) {
      // Quotes may balance only with the right separator.
      first_failure = first_failure.empty() ? error.what() : first_failure;
    }
  }
  if (!best) {
    throw InputError(first_failure);
  }
  return std::move(*best);
}

}  // namespace kinkbound::io
