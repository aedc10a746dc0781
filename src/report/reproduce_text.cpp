#include <fmt/core.h>

#include <algorithm>

#include "report/reproduce.hpp"
#include "report/reproduce_words.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

std::string aligned_table(const reproduction::Table& table) {
  std::vector<std::string> lines(table.rows.size() + 2);
  for (std::size_t k = 0; k < table.columns.size(); ++k) {
    const reproduction::Column& column = table.columns[k];
    std::vector<std::string> cells{column.heading, reproduce_words::words(column.kind).label};
    for (const auto& row : table.rows) {
      cells.push_back(reproduce_words::cell_text(row[k], column.kind));
    }
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    const bool left = reproduce_words::holds_words(table, k);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string padding(width - cells[i].size(), ' ');
      lines[i] += "  " + (left ? cells[i] + padding : padding + cells[i]);
    }
  }
  std::string text = "\n" + wrapped_after("  ", table.caption + ":");
  for (const std::string& line : lines) {
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string experiment_text(const reproduction::Experiment& experiment) {
  std::string text = fmt::format("\n== {}: {} ({})\n", experiment.name, experiment.title,
                                 reproduce_words::verdict(experiment));
  text += wrapped_after("  ", experiment.source + ": " + experiment.claim);
  for (const reproduction::Table& table : experiment.tables) {
    text += aligned_table(table);
  }
  text += "\n";
  for (const std::string& remark : experiment.remarks) {
    text += wrapped_after("  - ", remark);
  }
  return text;
}

}  // namespace

std::string reproduce_text(const reproduction::Result& result) {
  std::string text = wrapped_after("", reproduce_words::introduction(result));
  for (const auto& entry : reproduce_words::legend(result)) {
    text += fmt::format("  {:<13}{}\n", entry.label, entry.meaning);
  }
  std::string summary;
  for (const reproduction::Experiment& experiment : result.experiments) {
    text += experiment_text(experiment);
    summary += fmt::format("  {:<15}{}\n", experiment.name, reproduce_words::verdict(experiment));
  }
  if (result.experiments.size() > 1) {
    text += "\n== Summary\n" + summary;
  }
  if (!result.unfinished.empty()) {
    text += "\n" + reproduce_words::unfinished_text(result) + "\n";
  }
  return text;
}

}  // namespace kinkbound::report
