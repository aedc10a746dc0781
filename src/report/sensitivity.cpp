#include <fmt/core.h>

#include "report/bounds.hpp"
#include "report/certify.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"
#include "report/value_words.hpp"

namespace kinkbound::report {
namespace {

constexpr Index kWorstRowsInText = 5;
constexpr Index kWorstRowsOnAPage = 10;
constexpr Index kMostChangedOutputsShown = 32;
constexpr int kChangeDigits = 4;
constexpr std::array kChangePercents{50, 90, 99};

/// The least of the values that at least this percentage of them do not exceed.
double percentile_of(Vector values, Index percent) {
  const Index place = (values.size() * percent + 99) / 100 - 1;
  std::nth_element(values.begin(), values.begin() + place, values.end());
  return values[place];
}

std::string change_subject(const SensitivityReport& report) {
  return "The largest change of each output, for " + value_words::noise_text(report.changes.around);
}

std::string largest_change(const SensitivityReport& report) {
  return fmt::format("{} <= change <= {}",
                     decimal_down(report.changes.lower.maxCoeff(), kChangeDigits),
                     decimal_up(report.changes.upper.maxCoeff(), kChangeDigits));
}

value_words::Cells worst_row_cells(const SensitivityReport& report, Index count) {
  const Sensitivity& changes = report.changes;
  const std::vector<std::string> titles =
      value_words::output_titles(report.model, changes.question);
  value_words::Cells cells{{"row", "output", "attained", "proved"}};
  for (const Index row : value_words::worst_rows(changes.upper.rowwise().maxCoeff(), count)) {
    Index k = 0;
    const double upper = changes.upper.row(row).maxCoeff(&k);
    cells.push_back({std::to_string(row), titles[k],
                     decimal_down(changes.lower(row, k), kChangeDigits),
                     decimal_up(upper, kChangeDigits)});
  }
  return cells;
}

/// All, or those that change the most.
std::vector<Index> changed_outputs(const Sensitivity& changes) {
  std::vector<Index> outputs =
      value_words::worst_rows(changes.upper.colwise().maxCoeff(), kMostChangedOutputsShown);
  std::ranges::sort(outputs);
  return outputs;
}

value_words::Cells quantile_cells(const SensitivityReport& report) {
  const Sensitivity& changes = report.changes;
  const std::vector<std::string> titles =
      value_words::output_titles(report.model, changes.question);
  value_words::Cells cells{{"", "median", "90%", "99%", "largest", "attained", "at row"}};
  for (const Index k : changed_outputs(changes)) {
    std::vector<std::string>& row = cells.emplace_back(1, titles[k]);
    for (const int percent : kChangePercents) {
      row.push_back(decimal_up(percentile_of(changes.upper.col(k), percent), kChangeDigits));
    }
    row.insert(row.end(), {decimal_up(changes.upper.col(k).maxCoeff(), kChangeDigits),
                           decimal_down(changes.lower.col(k).maxCoeff(), kChangeDigits),
                           std::to_string(changes.worst_rows[k])});
  }
  return cells;
}

/// Empty if most changes are 0.
std::string tightness_text(const Sensitivity& changes) {
  const Matrix ratios =
      (changes.lower.array() > 0).select(changes.upper.cwiseQuotient(changes.lower), HUGE_VAL);
  const double ratio = percentile_of(ratios.reshaped<Eigen::RowMajor>(), 50);
  return std::isfinite(ratio)
             ? fmt::format("the median bound is {:.2f} times the change attained", ratio)
             : "";
}

std::string omitted_changes(const Sensitivity& changes) {
  return changes.upper.cols() <= kMostChangedOutputsShown
             ? ""
             : fmt::format("only the {} outputs that change the most: the JSON has all",
                           kMostChangedOutputsShown);
}

}  // namespace

std::string sensitivity_text(const SensitivityReport& report) {
  const auto line = [](const char* label, const std::string& text) {
    return text.empty() ? "" : labelled_line(label, text);
  };
  return fmt::format("{}\n{}\n  {}     {}\n\nWorst rows\n{}\nProved changes, over the rows\n{}\n",
                     headline(report.file, report.model), change_subject(report),
                     largest_change(report), value_words::proof_text(report.search),
                     value_words::cells_text(worst_row_cells(report, kWorstRowsInText)),
                     value_words::cells_text(quantile_cells(report))) +
         value_words::gate_line("every change", report.gate, report.model) +
         line("Brackets", tightness_text(report.changes)) +
         line("Shown", omitted_changes(report.changes)) +
         (report.search ? stopped_line(report.search->status) : "") +
         assumption_lines(report.model);
}

std::string sensitivity_json(const SensitivityReport& report) {
  const Sensitivity& changes = report.changes;
  Json fields = value_words::opening_fields(report.file, report.model, report.search);
  fields.update(question_fields(changes.question));
  fields.erase("norm");
  fields.erase("domain");
  fields.update(value_words::noise_fields(changes.around));
  fields["lower"] = value_words::matrix_json(changes.lower);
  fields["upper"] = value_words::matrix_json(changes.upper);
  fields["worst_rows"] = changes.worst_rows;
  fields["worst_points"] = value_words::matrix_json(changes.worst_points);
  value_words::add_gate(fields, report.gate);
  if (report.search) {
    fields["seconds"] = report.search->seconds;
  }
  return json_text(fields);
}

Html sensitivity_html(const SensitivityReport& report) {
  const Sensitivity& changes = report.changes;
  const std::vector<std::string> titles =
      value_words::output_titles(report.model, changes.question);
  std::vector<PlotRange> bars;
  for (const Index k : changed_outputs(changes)) {
    const double lower = changes.lower.col(k).maxCoeff();
    const double upper = changes.upper.col(k).maxCoeff();
    bars.push_back(
        {titles[k], lower, upper, decimal_down(lower, 3) + " to " + decimal_up(upper, 3)});
  }
  const std::string tightness = tightness_text(changes);
  const std::string omitted = omitted_changes(changes);
  return value_words::headline_paragraph(report.file, report.model) +
         callout(paragraph(change_subject(report) + ".") +
                 paragraph(fmt::format("Over all rows and outputs, {}: {}.", largest_change(report),
                                       value_words::proof_text(report.search))) +
                 value_words::gate_paragraph("every change", report.gate, report.model)) +
         section("Worst rows", value_words::cells_html(worst_row_cells(report, kWorstRowsOnAPage)) +
                                   value_words::rows_plot("largest change of any output",
                                                          changes.lower.rowwise().maxCoeff(),
                                                          changes.upper.rowwise().maxCoeff())) +
         section(
             "Each output",
             paragraph(
                 "The first four columns are quantiles, over the rows, of the proved change. The "
                 "last two give the largest change that a point attains, and its row.") +
                 value_words::cells_html(quantile_cells(report)) +
                 range_plot("Each output's largest change, over all rows, lies in its bar.",
                            {.title = "change", .include = {0}}, bars)) +
         (tightness.empty() ? Html() : footnote("Over all rows and outputs, " + tightness + ".")) +
         (omitted.empty() ? Html() : footnote("This page has " + omitted + ".")) +
         (report.search ? value_words::stopped_footnote(report.search->status) : Html()) +
         value_words::assumptions_section(report.model);
}

}  // namespace kinkbound::report
