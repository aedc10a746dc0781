#include "kinkbound/dataset.hpp"

#include <cmath>

#include "base/require.hpp"

namespace kinkbound {
namespace {

void require_finite_cells(const Matrix& table, const char* what) {
  for (Index row = 0; row < table.rows(); ++row) {
    for (Index column = 0; column < table.cols(); ++column) {
      require(std::isfinite(table(row, column)), "{} {} of row {} is {} (both counted from 0)",
              what, column, row, table(row, column));
    }
  }
}

}  // namespace

void validate(const Dataset& data) {
  require(data.size() > 0, "the data has no rows");
  require(data.inputs.cols() > 0, "the data has no input columns");
  require(data.labels.cols() > 0, "the data has no labels");
  require(data.labels.rows() == data.size(), "the data has {} rows of inputs, but {} of labels",
          data.size(), data.labels.rows());
  require(data.input_names.empty() || std::ssize(data.input_names) == data.inputs.cols(),
          "the data has {} inputs, but {} names for them", data.inputs.cols(),
          data.input_names.size());
  require(data.label_names.empty() || std::ssize(data.label_names) == data.labels.cols(),
          "the data has {} labels, but {} names for them", data.labels.cols(),
          data.label_names.size());
  require_finite_cells(data.inputs, "input");
  require_finite_cells(data.labels, "label");
  if (data.classes.empty()) {
    return;
  }
  require(data.labels.cols() == 1, "labels that are words must be in one column");
  for (Index row = 0; row < data.size(); ++row) {
    const double label = data.labels(row, 0);
    require(label >= 0 && label < static_cast<double>(data.classes.size()) &&
                label == std::floor(label),
            "the label of row {} is {}, which is not the index of one of the {} classes", row,
            label, data.classes.size());
  }
}

}  // namespace kinkbound
