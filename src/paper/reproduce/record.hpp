// What one experiment found, in a form that any renderer can show.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kinkbound/matrix.hpp"

namespace kinkbound::reproduction {

/// Where a number comes from. A column or a curve holds one kind only.
enum class Kind {
  setting,     ///< an input or a count
  paper,       ///< copied from the paper
  estimate,    ///< sampled or computed in floating point, and not proved
  rate,        ///< a formula with its unspecified constants set to 1
  proved,      ///< a bracket, rounding included
  law_floor,   ///< a lower bound that holds with probability 0.99 over the data
  data_floor,  ///< a lower bound for every function on these very points
};

struct Interval {
  double lower;
  double upper;
};

/// Empty where the column does not apply.
using Cell = std::variant<std::monostate, std::string, Index, double, Interval>;

struct Column {
  /// The field's name in JSON.
  std::string key;
  std::string heading;
  Kind kind;
};

struct Table {
  std::string caption;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows{};

  /// Throws std::out_of_range if there is no such row or key.
  [[nodiscard]] const Cell& at(std::size_t row, const std::string& key) const;
  [[nodiscard]] double number(std::size_t row, const std::string& key) const;
};

/// One column of a table against another, over the rows from `begin` to `end`.
struct Curve {
  std::string name;
  std::size_t table;
  std::string x;
  std::string y;
  std::size_t begin = 0;
  std::optional<std::size_t> end{};
  /// Curves with the same number share a colour. Default: one colour each.
  std::optional<int> colour{};
};

struct Scale {
  std::string title;
  bool logarithmic = false;
};

struct Figure {
  std::string caption;
  Scale x;
  Scale y;
  std::vector<Curve> curves;
};

struct Experiment {
  std::string title;
  /// The place in the paper, and what it says there.
  std::string source;
  std::string claim;
  /// True if the paper has no figure to compare with, and the result is only numerical evidence.
  bool evidence = false;
  bool agrees = true;
  /// What the verdict must not be read without, as a clause. Or empty.
  std::string caveat{};
  std::vector<Table> tables{};
  std::vector<Figure> figures{};
  /// These quote no bounds, which only a renderer can round outwards.
  std::vector<std::string> remarks{};
  /// Filled in by `reproduce`.
  std::string name{};
  double seconds = 0;
};

}  // namespace kinkbound::reproduction
