#include "io/csv.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "io/elements.hpp"
#include "io/file.hpp"

namespace kinkbound::io {
namespace {

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

std::string_view cell_text(std::string_view cell) {
  cell = without_blanks(cell);
  const bool is_quoted = cell.size() >= 2 && cell.front() == '"' && cell.back() == '"';
  return is_quoted ? cell.substr(1, cell.size() - 2) : cell;
}

std::vector<std::string_view> split_cells(std::string_view line) {
  std::vector<std::string_view> cells;
  bool inside_quotes = false;
  size_t start = 0;
  for (size_t i = 0; i <= line.size(); ++i) {
    if (i == line.size() || (line[i] == ',' && !inside_quotes)) {
      cells.push_back(cell_text(line.substr(start, i - start)));
      start = i + 1;
    } else if (line[i] == '"') {
      inside_quotes = !inside_quotes;
    }
  }
  return cells;
}

void append_cells(const std::vector<std::string_view>& cells, Index line,
                  std::vector<double>& values) {
  require(std::ssize(values) + std::ssize(cells) <= kMaxElements,
          "the table is over the limit of {} cells", kMaxElements);
  for (size_t column = 0; column < cells.size(); ++column) {
    const std::optional<double> value = parse_number(cells[column]);
    if (!value || !std::isfinite(*value)) {
      refuse("line {}, column {}: {} is not a finite number", line, column + 1,
             cells[column].empty() ? "an empty cell" : in_quotes(cells[column]));
    }
    values.push_back(*value);
  }
}

}  // namespace

std::vector<std::vector<std::string_view>> csv_cells(std::string_view text) {
  std::vector<std::vector<std::string_view>> rows;
  while (!text.empty()) {
    const std::string_view row = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(row.size() + 1, text.size()));
    if (!without_blanks(row).empty()) {
      rows.push_back(split_cells(row));
    }
  }
  return rows;
}

Matrix parse_numeric_csv(std::string_view text) {
  require(text.find('\0') == std::string_view::npos,
          "this is neither an npy file nor a CSV file in UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) {
    text.remove_prefix(3);
  }
  std::vector<double> values;
  Index columns = 0;
  for (Index line = 1; !text.empty(); ++line) {
    const std::string_view row = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(row.size() + 1, text.size()));
    if (without_blanks(row).empty()) {
      continue;
    }
    const std::vector<std::string_view> cells = split_cells(row);
    if (columns == 0) {
      columns = std::ssize(cells);
      require(!cells[0].empty(),
              "line {}, column 1 is empty: if this is an index column, save the table without it",
              line);
      if (std::ranges::none_of(cells, [](auto cell) { return parse_number(cell).has_value(); })) {
        continue;
      }
    }
    require(std::ssize(cells) == columns, "line {} has {} columns, but the lines before have {}",
            line, cells.size(), columns);
    append_cells(cells, line, values);
  }
  require(!values.empty(), "the file has no rows of numbers separated by commas");
  return Eigen::Map<const Matrix>(values.data(), std::ssize(values) / columns, columns);
}

}  // namespace kinkbound::io
