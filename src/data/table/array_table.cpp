// Reads the rows of a NumPy array.
#include <algorithm>
#include <cmath>

#include "data/table/builder.hpp"
#include "data/table/cell.hpp"
#include "data/table/encoding.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

std::string string_in_array(const NpyArray& array, Index row) {
  const std::string_view bytes = array.data.substr(row * array.item_size(), array.item_size());
  std::string text =
      array.character_size == 1 ? std::string(bytes) : wide_to_utf8(bytes, 4, array.big_endian);
  text.resize(text.find_last_not_of('\0') + 1);
  std::string converted;
  std::vector<std::string> unused;
  return std::string(trimmed_cell(as_utf8(text, converted, unused)));
}

// Strings that are all numbers, as scikit-learn's fetch_openml gives, are read as numbers.
void read_string_labels(const NpyArray& array, Index rows, TableBuilder& builder) {
  const std::string first = string_in_array(array, 0);
  const bool are_numbers = read_cell(first).has_value();
  for (Index row = 0; row < rows; ++row) {
    const std::string text = string_in_array(array, row);
    const TableCell cell = read_cell(text);
    if (cell.kind == TableCell::Kind::missing) {
      refuse("label {} (from 0) is {}: fill it in, or remove the row", row, in_quotes(text));
    }
    if (cell.has_value() != are_numbers) {
      refuse("label {} (from 0) is {}, but label 0 is {}: make them all numbers or all words", row,
             in_quotes(text), in_quotes(first));
    }
    if (are_numbers) {
      builder.set(row, 0, cell.value);
    } else {
      builder.set_word(row, text);
    }
  }
}

void read_number_rows(const NpyArray& array, Index rows, Index columns, TableBuilder& builder) {
  NpyRows source(array, rows);
  std::vector<double> values(columns);
  for (Index row = 0; row < rows; ++row) {
    source.decode_row(row, values.data());
    for (Index column = 0; column < columns; ++column) {
      if (!builder.uses(column)) {
        continue;
      }
      require(std::isfinite(values[column]),
              "row {}, column {} of the array (both from 0) is {}: every value must be finite", row,
              column, std::isnan(values[column]) ? "NaN" : "infinite");
      builder.set(row, column, values[column]);
    }
  }
}

}  // namespace

Dataset array_table(const NpyArray& array, const TableRequest& request) {
  const Index count = element_count(array.shape);
  require(count > 0, "the array of shape {} is empty", shape_text(array.shape));
  const size_t least_axes = request.holds == TableRequest::Holds::points ? 2 : 1;
  const Index rows = array.shape.size() < least_axes ? 1 : array.shape[0];
  const Index columns = count / rows;
  require(
      array.character_size == 0 || (request.holds == TableRequest::Holds::labels && columns == 1),
      "the array holds strings, which are read only as one column for `labels`: save inputs "
      "with astype(float)");
  TableBuilder builder(rows, columns, {}, request);
  if (array.character_size == 0) {
    read_number_rows(array, rows, columns, builder);
  } else {
    read_string_labels(array, rows, builder);
  }
  return builder.finish(rows, {});
}

}  // namespace kinkbound::io
