#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "data/table/table.hpp"

namespace kinkbound::io {

/// Sorts a table's cells into inputs and labels as they are read, so that they are stored once.
class TableBuilder {
 public:
  /// Checks the limits, then makes room for `most_rows`. `names` may be empty.
  TableBuilder(Index most_rows, Index columns, const std::vector<std::string>& names,
               const TableRequest& request);

  /// False for the other columns of a file of labels.
  [[nodiscard]] bool uses(Index column) const { return places_[column].index >= 0; }
  [[nodiscard]] bool is_label(Index column) const { return places_[column].is_label; }
  [[nodiscard]] bool takes_words(Index column) const {
    return is_label(column) && data_.labels.cols() == 1;
  }

  void set(Index row, Index column, double value) {
    const Place& place = places_[column];
    (place.is_label ? data_.labels : data_.inputs)(row, place.index) = value;
  }
  /// Sets a row's one label. Either all rows have a word, or none has.
  void set_word(Index row, std::string_view word);

  Dataset finish(Index rows, std::vector<std::string> assumptions);

 private:
  struct Place {
    Index index = -1;
    bool is_label = false;
  };

  std::vector<Place> places_;
  /// Each word with its number in the order of appearance.
  std::map<std::string, Index, std::less<>> words_;
  Dataset data_;
};

}  // namespace kinkbound::io
