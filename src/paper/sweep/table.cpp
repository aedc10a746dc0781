#include "paper/sweep/table.hpp"

#include <zlib.h>

#include <limits>
#include <numeric>

#include "base/random.hpp"
#include "formats/containers/file.hpp"
#include "kinkbound/io.hpp"
#include "paper/fit/targets.hpp"
#include "paper/sweep/grid.hpp"

namespace kinkbound::sweeping {
namespace {

// Far from the streams of `fit`, which gets the same seed.
constexpr std::uint64_t kRowOrderStream = std::uint64_t{1} << 61;

std::string label_sentence(const Dataset& data, const SweepTable& table) {
  const std::string label = data.label_names.size() == 1
                                ? "the label " + in_quotes(data.label_names[0])
                                : fmt::format("{} label column(s)", data.labels.cols());
  return fmt::format("{} {}, and the other {} columns are inputs",
                     table.real_labels ? "the fit is to" : "random signs replace", label,
                     data.inputs.cols());
}

/// With random labels, `labels` is left empty.
Dataset whole_table(const SweepTable& table) {
  if (table.label && table.label->empty()) {
    return {read_matrix(table.file), Matrix()};
  }
  DataOptions columns;
  columns.label = table.label.value_or(std::vector<std::string>());
  if (!table.labels.empty()) {
    columns.labels = table.labels;
  }
  Dataset data = read_dataset(table.file, columns);
  data.assumptions.push_back(label_sentence(data, table));
  fitting::Targets targets =
      table.real_labels ? fitting::targets_of(data, table.task) : fitting::Targets{Matrix()};
  std::ranges::move(targets.assumptions, std::back_inserter(data.assumptions));
  data.labels = std::move(targets.values);
  return data;
}

std::string table_checksum(const Dataset& data) {
  uLong sum = 0;
  for (const Matrix* values : {&data.inputs, &data.labels}) {
    if (values->size() > 0) {
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(values->data()),
                    values->size() * sizeof(double));
    }
  }
  return fmt::format("{:08x}", sum);
}

void require_table_fits(const Dataset& data, const SweepTable& table, Index samples, Index dim) {
  require(table.checksum.empty() || table.checksum == table_checksum(data),
          "{}: its values do not match 'data_crc32': restore the file, or start another sweep",
          table.file);
  require(dim == data.inputs.cols(), "'dim' is {}, but {} has {} inputs: leave 'dim' out", dim,
          table.file, data.inputs.cols());
  require(samples <= data.size(), "'samples' has the value {}, but {} has only {} rows", samples,
          table.file, data.size());
}

void move_to_sphere(Matrix& rows, const std::string& file) {
  // Scaled first, so that no sum overflows.
  rows /= std::max(rows.cwiseAbs().maxCoeff(), std::numeric_limits<double>::min());
  const Matrix mean = rows.colwise().mean();
  for (Index row = 0; row < rows.rows(); ++row) {
    rows.row(row) -= mean;
    const double length = rows.row(row).stableNorm();
    require(length > 0,
            "{}: row {} is the mean of all rows, so it has no place on the sphere: remove it", file,
            row + 1);
    rows.row(row) /= length;
  }
}

}  // namespace

std::vector<std::string> adopt_table(SweepSpec& spec) {
  if (!spec.settings.table) {
    return {};
  }
  SweepTable& table = *spec.settings.table;
  Dataset data = whole_table(table);
  if (spec.dim.empty()) {
    spec.dim = {data.inputs.cols()};
  }
  for (const Index dim : spec.dim) {
    require_table_fits(data, table, spec.samples.back(), dim);
  }
  table.checksum = table_checksum(data);
  spec = normalised(spec);
  if (spec.settings.table && spec.settings.table->on_sphere) {
    move_to_sphere(data.inputs, spec.settings.table->file);
  }
  return std::move(data.assumptions);
}

Dataset table_rows(const SweepCell& cell, const SweepTable& table) {
  Dataset data = whole_table(table);
  require_table_fits(data, table, cell.samples, cell.dim);
  if (table.on_sphere) {
    move_to_sphere(data.inputs, table.file);
  }
  Random random(static_cast<std::uint64_t>(cell.seed), kRowOrderStream);
  std::vector<Index> order(data.size());
  std::iota(order.begin(), order.end(), 0);
  Dataset rows{Matrix(cell.samples, cell.dim),
               Matrix(cell.samples, table.real_labels ? data.labels.cols() : 1)};
  for (Index row = 0; row < cell.samples; ++row) {
    std::swap(order[row], order[row + random.below(data.size() - row)]);
    rows.inputs.row(row) = data.inputs.row(order[row]);
    // Drawn in either case, so that a seed picks the same rows for both kinds of label.
    const double sign = random.below(2) == 0 ? -1 : 1;
    if (table.real_labels) {
      rows.labels.row(row) = data.labels.row(order[row]);
    } else {
      rows.labels(row, 0) = sign;
    }
  }
  return rows;
}

}  // namespace kinkbound::sweeping
