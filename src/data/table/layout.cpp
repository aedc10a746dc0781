#include "data/table/layout.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <span>

#include "data/table/sample.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

using SampleRows = std::span<const SampleRow>;

constexpr std::array<std::string_view, 9> kIndexNames{"index",  "id",    "idx",      "row", "rowid",
                                                      "row_id", "rowno", "rownames", "#"};

bool has_number(const SampleRow& row) { return row.count(TableCell::Kind::number) > 0; }

Index usual_width(SampleRows rows) {
  const bool any_number = std::ranges::any_of(rows, has_number);
  std::map<Index, Index> votes;
  for (const SampleRow& row : rows) {
    const bool could_be_comment = row.texts[0].starts_with('#');
    votes[row.width()] += !could_be_comment && (has_number(row) || !any_number) ? 1 : 0;
  }
  // The widest wins a tie.
  return std::max_element(votes.rbegin(), votes.rend(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

template <typename Test>
bool whole_column(SampleRows rows, Index column, const Test& test) {
  return !rows.empty() && std::ranges::all_of(rows, [&](const SampleRow& row) {
    return column < row.width() && test(row.cells[column]);
  });
}

bool first_column_counts(SampleRows rows) {
  double next = rows[0].texts[0] == "0" ? 0 : 1;
  return whole_column(rows, 0, [&](const TableCell& cell) {
    return cell.kind == TableCell::Kind::number && cell.mark == 0 && cell.value == next++;
  });
}

// Distinct whole numbers or words.
bool could_be_index(SampleRows rows, Index column) {
  std::set<std::string_view> seen;
  return std::ranges::all_of(rows, [&](const SampleRow& row) {
    return column < row.width() && row.cells[column].mark == 0 &&
           seen.insert(row.texts[column]).second;
  });
}

class LayoutFinder {
 public:
  LayoutFinder(const Sample& sample, const TableRequest& request,
               std::vector<std::string>& assumptions)
      : rows_(sample.rows), request_(request), assumptions_(assumptions) {
    layout_.separator = sample.separator;
    layout_.width = usual_width(rows_);
  }

  TableLayout find() {
    const size_t top = find_top();
    const bool has_header = is_header(top);
    const SampleRows body = rows_.subspan(top + (has_header ? 1 : 0));
    require(!body.empty(), "the file has no rows of numbers");
    if (top > 0) {
      assumptions_.push_back(
          fmt::format("The text above line {}, which starts with {}, is left out.",
                      rows_[top].start.line, in_quotes(rows_[0].texts[0])));
    }
    layout_.body = body[0].start;
    if (has_header) {
      take_names(rows_[top], body);
    } else {
      take_names_from_comment(body[0].comment);
    }
    find_index(body);
    return layout_;
  }

 private:
  [[nodiscard]] bool is_text(const SampleRow& row) const {
    const bool truths_go_on =
        row.count(TableCell::Kind::truth) > 0 &&
        row.count(TableCell::Kind::truth) == rows_.back().count(TableCell::Kind::truth);
    return !has_number(row) && row.count(TableCell::Kind::word) > 0 && !truths_go_on;
  }

  // Whether a row could be part of a title, such as "Exported,2024".
  [[nodiscard]] bool could_be_title(const SampleRow& row) const {
    const bool is_sentence = layout_.separator == ' ' && row.count(TableCell::Kind::word) > 1 &&
                             row.count(TableCell::Kind::word) > row.count(TableCell::Kind::number);
    return is_text(row) || is_sentence ||
           (row.width() < layout_.width && row.cells[0].kind == TableCell::Kind::word &&
            row.count(TableCell::Kind::word) >= row.count(TableCell::Kind::number));
  }

  // The header, or else the first row of data.
  [[nodiscard]] size_t find_top() const {
    size_t data = 0;
    while (data < rows_.size() && could_be_title(rows_[data])) {
      ++data;
    }
    for (size_t i = 0; i < data; ++i) {
      const bool title_ends_here =
          i + 1 < data && data < rows_.size() &&
          (rows_[i + 1].start.line > rows_[i].start.line + 1 || layout_.separator == ' ');
      if (is_text(rows_[i]) && rows_[i].width() == layout_.width && !title_ends_here) {
        return i;
      }
    }
    if (data == 0 || data == rows_.size()) {
      return 0;
    }
    // No header fits. The line just above the data may be one that does not, or a damaged row.
    const SampleRow& above = rows_[data - 1];
    const bool adjoins = above.start.line + 1 == rows_[data].start.line;
    const bool is_short_header = is_text(above) && above.width() + 1 == layout_.width;
    const bool has_cells = above.width() > 1 && layout_.separator != ' ';
    return adjoins && (is_short_header || has_cells) ? data - 1 : data;
  }

  // Where the first row of a file of labels could be a header or a label, the count decides.
  [[nodiscard]] bool has_a_row_to_spare(size_t top) const {
    Records records(rows_[top].start, layout_.separator);
    Index count = 0;
    while (records.next()) {
      count += records.width() > 0 && !is_comment(records, layout_.width) ? 1 : 0;
    }
    return count == request_.rows + 1;
  }

  bool is_header(size_t top) {
    const SampleRow& row = rows_[top];
    const SampleRows below = rows_.subspan(top + 1);
    if (!is_text(row)) {
      return is_numbered_header(top);
    }
    if (request_.holds != TableRequest::Holds::labels ||
        !std::ranges::all_of(below, [&](auto& r) { return is_text(r); })) {
      return true;
    }
    const auto repeats = [&](const SampleRow& other) { return other.texts == row.texts; };
    if (std::ranges::any_of(below, repeats) || !has_a_row_to_spare(top)) {
      return false;
    }
    assumptions_.push_back(
        fmt::format("Line {}, {}, is read as a header.", row.start.line, in_quotes(row.texts[0])));
    return true;
  }

  // pandas names columns 0, 1, 2 and so on, which could also be a row of data.
  bool is_numbered_header(size_t top) {
    const SampleRow& row = rows_[top];
    const SampleRows below = rows_.subspan(top + 1);
    const Index first = row.texts[0].empty() ? 1 : 0;
    Index end = first;
    Index fractional = 0;
    for (; end < row.width() && row.texts[end] == std::to_string(end - first); ++end) {
      fractional +=
          whole_column(below, end, [](const TableCell& c) { return c.mark != 0; }) ? 1 : 0;
    }
    const Index count = end - first;
    bool word_above_numbers = false;
    for (Index j = end; j < row.width(); ++j) {
      const bool is_word = row.cells[j].kind == TableCell::Kind::word;
      if (!is_word && row.texts[j] != std::to_string(j - end)) {
        return false;
      }
      word_above_numbers |= is_word && whole_column(below, j, std::mem_fn(&TableCell::has_value));
    }
    if (count == 0 || below.empty()) {
      return false;
    }
    const bool by_count = request_.holds == TableRequest::Holds::labels;
    const bool is_names = by_count ? has_a_row_to_spare(top)
                                   : (first == 1 && could_be_index(below, 0)) || count >= 8 ||
                                         (count >= 2 && word_above_numbers) ||
                                         (count >= 3 && fractional > 0);
    require(is_names || by_count || fractional < 2 || below.size() < 3,
            "line {} could be the column numbers of pandas or a row of data: give the columns "
            "names, or write its 0 as 0.0",
            row.start.line);
    if (is_names || (count >= 2 && !by_count)) {
      assumptions_.push_back(fmt::format("Line {}, which counts from 0, is read as {}.",
                                         row.start.line, is_names ? "a header" : "data"));
    }
    return is_names;
  }

  void take_names(const SampleRow& header, SampleRows body) {
    layout_.names = header.texts;
    if (header.width() == layout_.width) {
      return;
    }
    // R's write.table gives the column of row names no name, and quotes them.
    const bool is_quoted = body[0].start.rest.starts_with('"');
    if (header.width() + 1 == layout_.width && could_be_index(body, 0) &&
        (is_quoted || (header.width() > 1 && first_column_counts(body)))) {
      layout_.names.emplace(layout_.names.begin());
      return;
    }
    if (header.width() == 1) {
      const auto is_whole = [](const TableCell& c) { return c.has_value() && c.mark == 0; };
      require(layout_.separator != ',' || !whole_column(body, 1, is_whole) ||
                  !whole_column(body, 0, is_whole),
              "the lines below line {} could hold two columns, or one with decimal commas: name "
              "both columns, or add the first line 'sep=;'",
              header.start.line);
      assumptions_.push_back(fmt::format("Line {}, {}, is left out as a title.", header.start.line,
                                         in_quotes(header.texts[0])));
      layout_.names.clear();
      return;
    }
    require(header.width() > layout_.width,
            "line {} names {} columns, but the rows below have {}: name every column, quote "
            "numbers with decimal commas, or start the line with '# ' if it is a title",
            header.start.line, header.width(), layout_.width);
    layout_.width = header.width();
  }

  // NumPy's savetxt writes its header as a comment.
  void take_names_from_comment(std::string_view comment) {
    if (comment.empty()) {
      return;
    }
    comment.remove_prefix(1);
    if (std::ranges::count(comment, '"') % 2 != 0) {
      return;
    }
    Records header({.rest = comment}, layout_.separator);
    if (header.next() && header.width() == layout_.width &&
        std::ranges::none_of(header.cells(), [](auto c) { return read_cell(c).has_value(); })) {
      layout_.names.assign(header.cells().begin(), header.cells().begin() + layout_.width);
    }
  }

  void find_index(SampleRows body) {
    Index& column = layout_.index_columns;
    for (; column + 1 < std::ssize(layout_.names); ++column) {
      const std::string& name = layout_.names[column];
      const auto is_name = [&](std::string_view usual) { return equal_but_for_case(name, usual); };
      const bool is_unnamed = name.empty() || name.starts_with("Unnamed: 0");
      const bool is_index =
          is_unnamed
              ? std::ranges::all_of(body,
                                    [&](const SampleRow& row) {
                                      return column >= row.width() || row.cells[column].mark == 0;
                                    })
              : std::ranges::any_of(kIndexNames, is_name) && could_be_index(body, column);
      if (!is_index || std::ranges::find(request_.label, name) != request_.label.end()) {
        break;
      }
      assumptions_.push_back(fmt::format("Column {}, {}, is left out as an index.", column + 1,
                                         name.empty() ? "which has no name" : in_quotes(name)));
    }
    if (column == 0 && layout_.width > 1 && body.size() >= 5 && first_column_counts(body)) {
      assumptions_.emplace_back(
          "Column 1 counts the rows, but is read as data: name it 'index' to leave it out.");
    }
  }

  SampleRows rows_;
  const TableRequest& request_;
  std::vector<std::string>& assumptions_;
  TableLayout layout_;
};

}  // namespace

TableLayout find_layout(std::string_view text, const TableRequest& request,
                        std::vector<std::string>& assumptions) {
  const Sample sample = sample_table(text, request.holds == TableRequest::Holds::labels);
  require(!sample.rows.empty(), "the file has no rows of numbers");
  return LayoutFinder(sample, request, assumptions).find();
}

}  // namespace kinkbound::io
