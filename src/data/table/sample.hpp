// The first rows of a text, from which its layout is told.
#pragma once

#include <string>
#include <vector>

#include "data/table/cell.hpp"
#include "data/table/records.hpp"

namespace kinkbound::io {

struct SampleRow {
  TextPlace start;
  /// Without the empty cells at the end, so never empty.
  std::vector<std::string> texts;
  std::vector<TableCell> cells{};
  /// The last comment line between the row before and this one.
  std::string_view comment{};

  [[nodiscard]] Index width() const { return std::ssize(texts); }
  [[nodiscard]] Index count(TableCell::Kind kind) const;
};

struct Sample {
  char separator = ',';
  std::vector<SampleRow> rows;
};

/// Finds the separator, and splits the first rows with it.
Sample sample_table(std::string_view text, bool only_labels);

/// Whether a row is a comment, given the table's width or 0. A row such as "#N/A,1,2" is none.
bool is_comment(const Records& row, Index width);

}  // namespace kinkbound::io
