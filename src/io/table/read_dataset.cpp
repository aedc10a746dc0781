#include <algorithm>
#include <cmath>
#include <map>

#include "io/csv.hpp"
#include "io/file.hpp"
#include "io/npy.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {
namespace {

using CellRows = std::vector<std::vector<std::string_view>>;

std::vector<Index> chosen_columns(const std::vector<std::string>& wanted,
                                  const std::vector<std::string>& names, Index count) {
  std::vector<Index> chosen;
  for (const std::string& name : wanted) {
    const auto place = std::ranges::find(names, name);
    const double at = place != names.end() ? static_cast<double>(place - names.begin())
                                           : io::parse_number(name).value_or(0.5);
    require(at == std::floor(at) && at >= -static_cast<double>(count) &&
                at < static_cast<double>(count),
            "there is no column {}", in_quotes(name));
    chosen.push_back((static_cast<Index>(at) + count) % count);
  }
  return chosen;
}

void number_words(const CellRows& rows, Index column, Dataset& data) {
  std::map<std::string_view, double> codes;
  for (const auto& row : rows) {
    codes[row[column]];
  }
  for (auto& [word, code] : codes) {
    code = static_cast<double>(data.classes.size());
    data.classes.emplace_back(word);
  }
  for (Index i = 0; i < std::ssize(rows); ++i) {
    data.inputs(i, column) = codes[rows[i][column]];
  }
}

// All columns go to `inputs`.
Dataset whole_csv(std::string_view bytes, const std::vector<std::string>& wanted) {
  CellRows rows = io::csv_cells(bytes);
  const auto is_number = [](std::string_view cell) { return io::parse_number(cell).has_value(); };
  Dataset data;
  if (!rows.empty() && std::ranges::none_of(rows[0], is_number)) {
    data.input_names = {rows[0].begin(), rows[0].end()};
    rows.erase(rows.begin());
  }
  require(!rows.empty(), "the file has no rows");
  const Index count = std::ssize(rows[0]);
  require(data.input_names.empty() || std::ssize(data.input_names) == count,
          "the header does not match the rows");
  const std::vector<Index> labels = chosen_columns(wanted, data.input_names, count);
  const Index words = labels.size() == 1 && !is_number(rows[0][labels[0]]) ? labels[0] : -1;
  data.inputs.resize(std::ssize(rows), count);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    require(std::ssize(rows[i]) == count, "row {} does not have {} columns", i + 1, count);
    for (Index j = 0; j < count; ++j) {
      const auto value = io::parse_number(rows[i][j]);
      require(value || j == words, "row {}, column {} is not a number", i + 1, j + 1);
      data.inputs(i, j) = value.value_or(0);
    }
  }
  if (words >= 0) {
    number_words(rows, words, data);
  }
  return data;
}

Dataset split_table(const std::filesystem::path& path, const std::vector<std::string>& wanted) {
  Dataset whole;
  if (io::is_npy(FileBytes(path).view())) {
    whole.inputs = read_matrix(path);
    if (whole.inputs.rows() == 1) {
      whole.inputs.resize(whole.inputs.size(), 1);
    }
  } else {
    whole = parse_file(path, [&](std::string_view bytes) { return whole_csv(bytes, wanted); });
  }
  const Index count = whole.inputs.cols();
  const std::vector<Index> labels = chosen_columns(wanted, whole.input_names, count);
  std::vector<Index> inputs;
  for (Index j = 0; j < count; ++j) {
    if (std::ranges::find(labels, j) == labels.end()) {
      inputs.push_back(j);
    }
  }
  const auto take = [&](const std::vector<Index>& columns, Matrix& out, auto& names) {
    out.resize(whole.size(), std::ssize(columns));
    for (Index j = 0; j < out.cols(); ++j) {
      out.col(j) = whole.inputs.col(columns[j]);
      if (!whole.input_names.empty()) {
        names.push_back(whole.input_names[columns[j]]);
      }
    }
  };
  Dataset data;
  data.classes = whole.classes;
  take(inputs, data.inputs, data.input_names);
  take(labels, data.labels, data.label_names);
  return data;
}

}  // namespace

Dataset read_dataset(const std::filesystem::path& path, const DataOptions& options) {
  const auto wanted = options.label.empty() ? std::vector<std::string>{"-1"} : options.label;
  Dataset data = split_table(options.labels.value_or(path), wanted);
  if (options.labels) {
    Dataset features = split_table(path, {});
    data.inputs = std::move(features.inputs);
    data.input_names = features.input_names;
  }
  validate(data);
  return data;
}

}  // namespace kinkbound
