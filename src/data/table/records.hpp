#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound::io {

/// Removes the first line from `text`, and returns it without its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

/// A place in a text: what is left, and the number of its first line.
struct TextPlace {
  std::string_view rest;
  Index line = 1;
};

/// Splits text into rows of cells. A row takes several lines if a quoted cell does.
class Records {
 public:
  /// The separator ' ' stands for any run of spaces and tabs.
  Records(TextPlace start, char separator) : next_(start), separator_(separator) {}

  /// Moves to the next row that is not blank, or returns false.
  bool next();

  /// Trimmed and unquoted, and valid until `next`.
  [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
  /// The count of cells without the empty ones at the end. It is 0 for a row of only separators.
  [[nodiscard]] Index width() const;
  [[nodiscard]] TextPlace start() const { return start_; }
  [[nodiscard]] bool starts_with_hash() const { return starts_with_hash_; }

 private:
  void add_cell(std::string_view cell);
  void split_plain(std::string_view line);
  void split_quoted(std::string_view line);

  TextPlace start_;
  TextPlace next_;
  char separator_;
  bool starts_with_hash_ = false;
  std::vector<std::string_view> cells_;
  std::string unquoted_;
};

}  // namespace kinkbound::io
