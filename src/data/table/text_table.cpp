// Reads the rows of a CSV file, once its layout is known.
#include <algorithm>

#include "data/table/builder.hpp"
#include "data/table/encoding.hpp"
#include "data/table/layout.hpp"
#include "data/table/sample.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

// Enough for every row. A row takes a byte a cell, which bounds it for a file of short lines.
Index most_rows_in(const TableLayout& layout) {
  Index lines = 0;
  for (std::string_view rest = layout.body.rest; !rest.empty();) {
    lines += take_line(rest).empty() ? 0 : 1;
  }
  return std::min(lines, std::ssize(layout.body.rest) / layout.width + 1);
}

// Cells of one sort: how many, and which was the first.
struct CellTally {
  Index count = 0;
  std::string first;
};

struct MarkTally : CellTally {
  bool could_all_be_thousands = true;
};

class BodyReader {
 public:
  BodyReader(const TableLayout& layout, const TableRequest& request)
      : layout_(layout),
        records_(layout.body, layout.separator),
        builder_(most_rows_in(layout), layout.width - layout.index_columns,
                 {layout.names.begin() + layout.index_columns, layout.names.end()}, request),
        index_names_entries_(request.index_names_entries && layout.index_columns == 1 &&
                             layout.width == 2) {}

  Dataset read(std::vector<std::string> assumptions) {
    Index skipped = 0;
    Index first_skipped = 0;
    while (records_.next()) {
      if (records_.width() > 0 && !is_comment(records_, layout_.width)) {
        read_row();
      } else if (skipped++ == 0) {
        first_skipped = records_.start().line;
      }
    }
    require(rows_ > 0, "the file has no rows of numbers");
    if (skipped > 0) {
      assumptions.push_back(
          fmt::format("Comments and rows of empty cells are left out: {} in all, from line {} on.",
                      skipped, first_skipped));
    }
    if (has_cells_to_spare_ && layout_.names.empty()) {
      assumptions.push_back(
          fmt::format("The empty cells after column {} are left out.", layout_.width));
    }
    check_labels(assumptions);
    check_marks(assumptions);
    Dataset data = builder_.finish(rows_, std::move(assumptions));
    if (std::ranges::any_of(index_,
                            [](const auto& name) { return !read_cell(name).has_value(); })) {
      data.inputs.transposeInPlace();
      data.input_names = std::move(index_);
    }
    return data;
  }

 private:
  // "line 3, column 2 ('age'): 'x'"
  [[nodiscard]] std::string describe(Index column) const {
    const std::string_view text = records_.cells()[column];
    return fmt::format("line {}, column {}{}: {}", records_.start().line, column + 1,
                       layout_.names.empty() ? "" : " (" + in_quotes(layout_.names[column]) + ")",
                       text.empty() ? "an empty cell" : in_quotes(text));
  }

  void tally(CellTally& cells, Index column) const {
    if (cells.count++ == 0) {
      cells.first = describe(column);
    }
  }

  void read_row() {
    require(std::ssize(records_.cells()) >= layout_.width && records_.width() <= layout_.width,
            "line {} has {} columns, but the table has {}: mend the line, or start it with '# ' to "
            "leave it out",
            records_.start().line, records_.width(), layout_.width);
    for (Index column = layout_.index_columns; column < layout_.width; ++column) {
      const Index target = column - layout_.index_columns;
      if (!builder_.uses(target)) {
        continue;
      }
      const TableCell cell = read_cell(records_.cells()[column]);
      if (cell.has_value()) {
        note_value(cell, column);
        builder_.set(rows_, target, cell.value);
      } else {
        require_class(cell, column);
        tally(word_labels_, column);
        builder_.set_word(rows_, records_.cells()[column]);
      }
    }
    if (index_names_entries_) {
      index_.emplace_back(records_.cells()[0]);
    }
    has_cells_to_spare_ = has_cells_to_spare_ || std::ssize(records_.cells()) > layout_.width;
    ++rows_;
  }

  void note_value(const TableCell& cell, Index column) {
    if (cell.mark != 0) {
      MarkTally& marks = cell.mark == '.' ? points_ : commas_;
      tally(marks, column);
      marks.could_all_be_thousands =
          marks.could_all_be_thousands && could_be_thousands(records_.cells()[column]);
    }
    has_truths_ = has_truths_ || cell.kind == TableCell::Kind::truth;
    if (builder_.is_label(column - layout_.index_columns)) {
      tally(number_labels_, column);
    }
  }

  void require_class(const TableCell& cell, Index column) const {
    const std::string_view text = records_.cells()[column];
    const Index target = column - layout_.index_columns;
    if (cell.kind == TableCell::Kind::missing) {
      refuse("{} is not a finite number: fill it in, or remove the row", describe(column));
    }
    if (is_formatted_number(text)) {
      refuse("{} is not a plain number: save it with no unit and no thousands separator",
             describe(column));
    }
    if (text.find('\n') != std::string_view::npos) {
      refuse("{} runs over several lines: close its quote", describe(column));
    }
    if (builder_.takes_words(target)) {
      return;
    }
    if (builder_.is_label(target)) {
      refuse("{} is not a number: labels that are words must be one column, chosen with `label`",
             describe(column));
    }
    refuse("{} is not a number: {}", describe(column),
           rows_ > 0 ? "correct it, or remove the row"
                     : "inputs must be numbers below one line of header, and a column of classes "
                       "is chosen with `label`");
  }

  void check_labels(std::vector<std::string>& assumptions) const {
    if (word_labels_.count > 0 && number_labels_.count > 0) {
      const bool mostly_numbers = number_labels_.count >= word_labels_.count;
      refuse("{} is a {}, but {} of the {} labels are {}: make them all numbers or all words",
             (mostly_numbers ? word_labels_ : number_labels_).first,
             mostly_numbers ? "word" : "number", std::max(word_labels_.count, number_labels_.count),
             rows_, mostly_numbers ? "numbers" : "words");
    }
    if (has_truths_) {
      assumptions.emplace_back("True is read as 1, and false as 0.");
    }
  }

  void check_marks(std::vector<std::string>& assumptions) const {
    require(points_.count == 0 || commas_.count == 0,
            "{} has a comma, but {} has a point: use one decimal mark, and no thousands separator",
            commas_.first, points_.first);
    // Spreadsheets use semicolons where the comma is the decimal mark.
    const bool by_semicolons = layout_.separator == ';';
    if (commas_.count > 0) {
      require(by_semicolons || !commas_.could_all_be_thousands,
              "{} could have a decimal comma or a thousands separator: save the table with decimal "
              "points and no thousands separator",
              commas_.first);
      assumptions.emplace_back("Commas in numbers are read as decimal marks.");
    } else if (points_.count > 0 && by_semicolons && points_.could_all_be_thousands) {
      assumptions.emplace_back("Points in numbers are read as decimal marks.");
    }
  }

  const TableLayout& layout_;
  Records records_;
  TableBuilder builder_;
  bool index_names_entries_;
  std::vector<std::string> index_;
  Index rows_ = 0;
  CellTally word_labels_;
  CellTally number_labels_;
  MarkTally points_;
  MarkTally commas_;
  bool has_truths_ = false;
  bool has_cells_to_spare_ = false;
};

}  // namespace

Dataset text_table(std::string_view bytes, const TableRequest& request) {
  std::string converted;
  std::vector<std::string> assumptions;
  const TableLayout layout =
      find_layout(as_utf8(bytes, converted, assumptions), request, assumptions);
  return BodyReader(layout, request).read(std::move(assumptions));
}

}  // namespace kinkbound::io
