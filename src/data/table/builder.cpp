#include "data/table/builder.hpp"

#include <algorithm>
#include <numeric>

#include "base/number.hpp"
#include "data/table/cell.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxClasses = size_t{1} << 20;

std::string some_names(const std::vector<std::string>& names) {
  constexpr size_t kAtEachEnd = 4;
  std::string list;
  for (size_t j = 0; j < names.size(); ++j) {
    if (j < kAtEachEnd || j + kAtEachEnd >= names.size()) {
      list += (j == 0 ? "" : ", ") + in_quotes(names[j]);
    } else if (j == kAtEachEnd) {
      list += ", ...";
    }
  }
  return list;
}

// A name comes before a position.
Index find_column(std::string_view wanted, Index columns, const std::vector<std::string>& names) {
  wanted = trimmed_cell(wanted);
  const auto matches = std::ranges::count(names, wanted);
  require(matches <= 1, "{} columns are named {}: give `label` a position, from 0", matches,
          in_quotes(wanted));
  if (matches == 1) {
    return std::ranges::find(names, wanted) - names.begin();
  }
  if (const std::optional<Index> number = parse_number<Index>(wanted)) {
    const Index position = *number;
    require(position >= -columns && position < columns,
            "`label` is {}, but the columns are 0 to {}, or -{} to -1 from the end", position,
            columns - 1, columns);
    return (position + columns) % columns;
  }
  require(!names.empty(), "`label` is {}, but the table has no header: give a position, from 0",
          in_quotes(wanted));
  refuse("`label` is {}, but the columns are named {}", in_quotes(wanted), some_names(names));
}

std::vector<Index> label_columns(Index columns, const std::vector<std::string>& names,
                                 const TableRequest& request) {
  std::vector<Index> chosen;
  for (const std::string& wanted : request.label) {
    chosen.push_back(find_column(wanted, columns, names));
  }
  if (chosen.empty() && request.holds == TableRequest::Holds::both) {
    chosen.push_back(columns - 1);
  } else if (chosen.empty() && request.holds == TableRequest::Holds::labels) {
    chosen.resize(columns);
    std::iota(chosen.begin(), chosen.end(), 0);
  }
  return chosen;
}

std::string loose_spelling(std::string_view word) {
  std::string loose;
  for (const char letter : word) {
    if (letter != ' ' && letter != '.' && letter != '_') {
      loose += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
  }
  return loose;
}

// A misspelt label makes a class of its own, which nothing else would show.
void note_doubtful_classes(Dataset& data) {
  std::map<std::string, std::string_view> spellings;
  for (const std::string& word : data.classes) {
    const auto [place, is_new] = spellings.emplace(loose_spelling(word), word);
    if (!is_new) {
      data.assumptions.push_back(fmt::format("{} and {} are read as different classes.",
                                             in_quotes(place->second), in_quotes(word)));
      return;
    }
  }
  std::vector<Index> sizes(data.classes.size());
  for (Index row = 0; row < data.labels.rows(); ++row) {
    ++sizes[static_cast<size_t>(data.labels(row, 0))];
  }
  const auto single = std::ranges::find(sizes, 1);
  if (single != sizes.end()) {
    data.assumptions.push_back(fmt::format("{} is read as a class, though only one row has it.",
                                           in_quotes(data.classes[single - sizes.begin()])));
  }
}

}  // namespace

TableBuilder::TableBuilder(Index most_rows, Index columns, const std::vector<std::string>& names,
                           const TableRequest& request) {
  require(columns <= kMaxTableColumns, "the table has {} columns, over the limit of {}", columns,
          kMaxTableColumns);
  require(most_rows <= kMaxElements / columns,
          "the table has {} rows of {} columns, over the limit of {} cells: use fewer rows",
          most_rows, columns, kMaxElements);
  places_.resize(columns);
  Index labels = 0;
  for (const Index column : label_columns(columns, names, request)) {
    require(!is_label(column), "`label` gives column {} twice", column);
    places_[column] = {.index = labels++, .is_label = true};
    if (!names.empty()) {
      data_.label_names.push_back(names[column]);
    }
  }
  const bool only_labels = request.holds == TableRequest::Holds::labels;
  Index inputs = 0;
  for (Index column = 0; column < columns && !only_labels; ++column) {
    if (is_label(column)) {
      continue;
    }
    places_[column].index = inputs++;
    if (!names.empty()) {
      data_.input_names.push_back(names[column]);
    }
  }
  require(inputs > 0 || only_labels,
          "the table has {} column(s), which leaves none for inputs: if it holds only inputs, give "
          "the labels with `labels`",
          columns);
  if (request.label.empty() && labels > 1) {
    data_.assumptions.push_back(fmt::format("All {} columns are labels.", labels));
  }
  data_.inputs.resize(most_rows, inputs);
  data_.labels.resize(most_rows, labels);
}

void TableBuilder::set_word(Index row, std::string_view word) {
  auto place = words_.find(word);
  if (place == words_.end()) {
    require(words_.size() < kMaxClasses, "the labels are over the limit of {} different words",
            kMaxClasses);
    place = words_.emplace(word, std::ssize(words_)).first;
  }
  data_.labels(row, 0) = static_cast<double>(place->second);
}

Dataset TableBuilder::finish(Index rows, std::vector<std::string> assumptions) {
  // Rows come off the end of row-major storage, so nothing is copied.
  data_.inputs.conservativeResize(rows, Eigen::NoChange);
  data_.labels.conservativeResize(rows, Eigen::NoChange);
  std::vector<double> sorted_place(words_.size());
  for (const auto& [word, number] : words_) {
    sorted_place[number] = static_cast<double>(data_.classes.size());
    data_.classes.push_back(word);
  }
  for (Index row = 0; row < rows && !words_.empty(); ++row) {
    data_.labels(row, 0) = sorted_place[static_cast<size_t>(data_.labels(row, 0))];
  }
  if (!words_.empty()) {
    note_doubtful_classes(data_);
  }
  assumptions.insert(assumptions.end(), data_.assumptions.begin(), data_.assumptions.end());
  data_.assumptions = std::move(assumptions);
  return std::move(data_);
}

}  // namespace kinkbound::io
