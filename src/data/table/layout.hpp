// Tells a text table's separator, header and index columns from its first rows.
//
// A first row 0,1,2,... may be the names that pandas gives to columns. It is a header if it counts
// through 8 columns, through 3 with a column of decimals below, or stands beside an index or a
// named label. A file of labels that starts with a word or 0 has a header if it has one row more
// than the inputs and, for a word, that does not come again.
#pragma once

#include <string>
#include <vector>

#include "data/table/records.hpp"
#include "data/table/table.hpp"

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
