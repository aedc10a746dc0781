#pragma once

#include <string>
#include <vector>

#include "io/table/records.hpp"
#include "io/table/table.hpp"

namespace kinkbound::io {

/// Where the data lies in a text.
struct TableLayout {
  char separator = ',';
  TextPlace body;
  /// Cells in a row, with the index columns, which come first.
  Index width = 0;
  Index index_columns = 0;
  /// One for each cell of a row, or none.
  std::vector<std::string> names;
};

TableLayout find_layout(std::string_view text, const TableRequest& request,
                        std::vector<std::string>& assumptions);

}  // namespace kinkbound::io
