// A table of ranges as colours: one for negative values, another for positive ones.
#pragma once

#include <string>
#include <vector>

#include "kinkbound/matrix.hpp"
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

struct HeatAxis {
  std::string name;
  std::vector<Index> labels;
};

/// `cells` go row by row. Many columns are wrapped into bands.
Html heat_map(const std::string& caption, const HeatAxis& rows, const HeatAxis& columns,
              const std::vector<HeatCell>& cells);

}  // namespace kinkbound::report
