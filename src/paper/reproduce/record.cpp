#include "paper/reproduce/record.hpp"

#include <algorithm>

namespace kinkbound::reproduction {

const Cell& Table::at(std::size_t row, const std::string& key) const {
  return rows.at(row).at(std::ranges::find(columns, key, &Column::key) - columns.begin());
}

double Table::number(std::size_t row, const std::string& key) const {
  const Cell& cell = at(row, key);
  const Index* whole = std::get_if<Index>(&cell);
  return whole ? static_cast<double>(*whole) : std::get<double>(cell);
}

}  // namespace kinkbound::reproduction
