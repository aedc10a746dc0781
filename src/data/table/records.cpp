#include "data/table/records.hpp"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "base/require.hpp"
#include "data/table/cell.hpp"
#include "data/table/table.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxRowBytes = size_t{1} << 27;
constexpr size_t kMaxLinesInRow = 1000;

// What libcsv has found of one row. Each cell in `text` ends with a zero byte.
struct QuotedRow {
  std::string* text;
  bool drops_empty_cells;
  bool complete = false;

  static void on_cell(void* bytes, size_t size, void* self) {
    const auto& row = *static_cast<QuotedRow*>(self);
    if (bytes != nullptr) {
      row.text->append(static_cast<const char*>(bytes), size);
    }
    if (bytes != nullptr || !row.drops_empty_cells) {
      row.text->push_back('\0');
    }
  }
  static void on_end(int /*terminator*/, void* self) {
    static_cast<QuotedRow*>(self)->complete = true;
  }
};

}  // namespace

std::string_view take_line(std::string_view& text) {
  // Searching in blocks keeps this linear for a file that has only one of the two characters.
  constexpr size_t kBlock = 512;
  size_t end = 0;
  while (end < text.size() && text[end] != '\n' && text[end] != '\r') {
    std::string_view block = text.substr(end, kBlock);
    block = block.substr(0, block.find('\n'));
    end += std::min(block.find('\r'), block.size());
  }
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

bool Records::next() {
  while (!next_.rest.empty()) {
    start_ = next_;
    const std::string_view line = take_line(next_.rest);
    ++next_.line;
    require(line.size() <= kMaxRowBytes, "line {} is over the limit of 128 MiB", start_.line);
    const std::string_view content = trimmed_cell(line);
    if (content.empty()) {
      continue;
    }
    starts_with_hash_ = content.starts_with('#');
    cells_.clear();
    if (line.find('"') == std::string_view::npos) {
      split_plain(line);
    } else {
      split_quoted(line);
    }
    return true;
  }
  return false;
}

Index Records::width() const {
  Index count = std::ssize(cells_);
  while (count > 0 && cells_[count - 1].empty()) {
    --count;
  }
  return count;
}

void Records::add_cell(std::string_view cell) {
  require(std::ssize(cells_) < kMaxTableColumns, "line {} is over the limit of {} columns",
          start_.line, kMaxTableColumns);
  cells_.push_back(trimmed_cell(cell));
}

// Without quotes the cells are pieces of the file, and need no copy.
void Records::split_plain(std::string_view line) {
  const bool by_blanks = separator_ == ' ';
  const char other = by_blanks ? '\t' : separator_;
  size_t start = 0;
  for (size_t i = 0; i <= line.size(); ++i) {
    if (i == line.size() || line[i] == separator_ || line[i] == other) {
      if (i > start || !by_blanks) {
        add_cell(line.substr(start, i - start));
      }
      start = i + 1;
    }
  }
}

void Records::split_quoted(std::string_view line) {
  csv_parser parser{};
  csv_init(&parser, CSV_EMPTY_IS_NULL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> cleanup(&parser, csv_free);
  csv_set_delim(&parser, separator_);
  unquoted_.clear();
  QuotedRow row{.text = &unquoted_, .drops_empty_cells = separator_ == ' '};
  const auto feed = [&](std::string_view text) {
    // Reserved here, so that the callbacks cannot throw through C.
    csv_set_blk_size(&parser, csv_get_buffer_size(&parser) + text.size() + 16);
    unquoted_.reserve(unquoted_.size() + csv_get_buffer_size(&parser) + text.size() + 1);
    if (csv_parse(&parser, text.data(), text.size(), QuotedRow::on_cell, QuotedRow::on_end, &row) !=
        text.size()) {
      throw std::bad_alloc();
    }
  };
  size_t bytes = 0;
  for (size_t lines = 1;; ++lines) {
    feed(line);
    feed("\n");
    if (row.complete) {
      break;
    }
    if (starts_with_hash_) {  // A quote in a comment opens nothing.
      split_plain(line);
      return;
    }
    bytes += line.size();
    require(!next_.rest.empty() && lines < kMaxLinesInRow && bytes <= kMaxRowBytes,
            "line {} opens a quote that is not closed: close it, or remove it", start_.line);
    line = take_line(next_.rest);
    ++next_.line;
  }
  for (std::string_view rest = unquoted_; !rest.empty();) {
    const size_t end = rest.find('\0');
    add_cell(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
}

}  // namespace kinkbound::io
