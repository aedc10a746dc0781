// A table of ranges as colours: one for negative values, another for positive ones.
#pragma once

#include <string>
#include <vector>

#include "report/html.hpp"

namespace kinkbound::report {

struct HeatCell {
  /// These colour the left and the right half.
  double low;
  double high;
  std::string mark;
  /// Shown under the pointer.
  std::string title;
  bool hatched = false;
};

/// `cells` go row by row. Many columns are wrapped into bands. `corner` says what the columns are.
Html heat_map(const std::string& caption, const std::string& corner,
              const std::vector<std::string>& rows, const std::vector<std::string>& columns,
              const std::vector<HeatCell>& cells);

}  // namespace kinkbound::report
