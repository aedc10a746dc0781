// Several models on the same data: one table and one plot.
#include <fmt/format.h>

#include <algorithm>

#include "report/audit_words.hpp"
#include "report/bounds.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

/// The plots have this many colours.
constexpr std::size_t kMostComparedCurves = 6;

bool all_classify(std::span<const AuditedModel> audits) {
  return std::ranges::all_of(
      audits, [](const AuditedModel& one) { return one.result.classifier.has_value(); });
}

/// Its file, without the folders that all models share.
std::string short_name(std::span<const AuditedModel> audits, const AuditSources& sources) {
  const std::string& name = sources.model_file;
  std::size_t shared = name.size();
  for (const AuditedModel& one : audits) {
    const auto differs = std::ranges::mismatch(name, one.sources.model_file).in1;
    shared = std::min<std::size_t>(shared, differs - name.begin());
  }
  return name.substr(name.substr(0, shared).rfind('/') + 1);
}

/// The headings come first.
std::vector<std::vector<std::string>> comparison_cells(std::span<const AuditedModel> audits) {
  const bool classes = all_classify(audits);
  std::vector<std::vector<std::string>> cells{
      {"model", classes ? "accuracy" : "MSE", "L at least", "L at most"}};
  for (const auto& [sources, result] : audits) {
    const Bracket& bracket = result.constant.bracket;
    cells.push_back({printable(short_name(audits, sources)), fmt::format("{:.4g}", result.mse),
                     decimal_down(bracket.lower(), 4), decimal_up(bracket.upper(), 4)});
    if (!classes || !result.classifier) {
      continue;
    }
    cells.back()[1] = audit_words::percent_down(result.classifier->correct, result.rows);
    for (const auto& [radius, proved, unbroken] : audit_words::certified_rows(*result.classifier)) {
      cells.back().push_back(audit_words::percent_down(proved, result.rows));
      if (cells[0].size() < cells.back().size()) {
        cells[0].push_back(fmt::format("r = {}", radius));
      }
    }
  }
  for (std::vector<std::string>& row : cells) {
    row.resize(cells[0].size(), "0%");
  }
  return cells;
}

std::vector<std::string> comparison_notes(std::span<const AuditedModel> audits) {
  const auto& [sources, result] = audits.front();
  std::vector<std::string> notes{
      fmt::format("L is the Lipschitz constant ({}), proved.",
                  question_text(audit_words::question_on(result.domain), sources.model))};
  if (all_classify(audits) && result.classifier) {
    notes.push_back(fmt::format("Under each radius r is the certified accuracy ({}).",
                                audit_words::radii_question(*result.classifier, sources.model)));
  }
  for (const AuditedModel& one : audits) {
    if (const std::optional<std::string> remark = audit_words::time_remark(one.result)) {
      notes.push_back(short_name(audits, one.sources) + ": " + *remark);
    }
  }
  return notes;
}

/// What holds of all models is said once.
std::vector<std::string> compared_assumptions(std::span<const AuditedModel> audits) {
  std::vector<std::vector<std::string>> lists;
  for (const auto& [sources, result] : audits) {
    lists.push_back(audit_words::all_assumptions(sources, result));
  }
  std::vector<std::string> lines;
  for (std::size_t k = 0; k < lists.size(); ++k) {
    for (const std::string& line : lists[k]) {
      const auto has_it = [&](const auto& list) { return std::ranges::count(list, line) > 0; };
      if (!std::ranges::all_of(lists, has_it)) {
        lines.push_back(short_name(audits, audits[k].sources) + ": " + line);
      } else if (k == 0) {
        lines.push_back(line);
      }
    }
  }
  return lines;
}

Html compared_brackets(std::span<const AuditedModel> audits) {
  std::vector<PlotPoint> brackets;
  for (const AuditedModel& one : audits) {
    const Bracket& bracket = one.result.constant.bracket;
    brackets.push_back(
        {static_cast<double>(brackets.size() + 1), bracket.lower(), bracket.upper()});
  }
  return plot(
      "The proved bracket of each model.", {.title = "model, in the table's order", .whole = true},
      {.title = "Lipschitz constant", .include = {0}}, {{"", Mark::line_and_points, brackets}});
}

/// One curve for each model, or with many models one for each radius.
Html compared_accuracy(std::span<const AuditedModel> audits) {
  const bool few = audits.size() <= kMostComparedCurves;
  std::vector<Series> series;
  Axis across{.title = "model, in the table's order", .whole = true};
  double place = 0;
  for (const auto& [sources, result] : audits) {
    if (few && result.classifier) {
      series.push_back({short_name(audits, sources), Mark::steps,
                        audit_words::proved_curve(*result.classifier)});
      across = {.title = fmt::format(
                    "radius ({})", audit_words::radii_question(*result.classifier, sources.model))};
    } else if (result.classifier) {
      const auto rows = audit_words::certified_rows(*result.classifier);
      ++place;
      for (std::size_t k = 0; k < std::min(rows.size(), kMostComparedCurves); ++k) {
        if (k == series.size()) {
          series.push_back({fmt::format("r = {}", rows[k].radius), Mark::line_and_points, {}});
        }
        series[k].points.push_back(
            {place, 100 * static_cast<double>(rows[k].proved) / static_cast<double>(result.rows)});
      }
    }
  }
  return plot("Certified accuracy: the share of rows that provably keep their class.", across,
              {.title = "rows (%)", .include = {0, 100}}, series);
}

}  // namespace

std::string comparison_text(std::span<const AuditedModel> audits) {
  const AuditSources& first = audits.front().sources;
  std::string text = printable(first.data_file + "   " + audit_words::data_summary(first.data));
  text += "\n\n";
  const auto cells = comparison_cells(audits);
  std::vector<std::size_t> widths(cells[0].size());
  for (const std::vector<std::string>& row : cells) {
    for (std::size_t k = 0; k < row.size(); ++k) {
      widths[k] = std::max(widths[k], row[k].size());
    }
  }
  for (const std::vector<std::string>& row : cells) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (std::size_t k = 1; k < row.size(); ++k) {
      text += fmt::format("  {:>{}}", row[k], widths[k]);
    }
    text += '\n';
  }
  text += '\n';
  for (const std::string& note : comparison_notes(audits)) {
    text += wrapped_after("", printable(note));
  }
  return text + audit_words::assumed_lines(compared_assumptions(audits));
}

Html comparison_html(std::span<const AuditedModel> audits) {
  const AuditSources& first = audits.front().sources;
  const auto cells = comparison_cells(audits);
  std::vector<TableColumn> columns;
  for (const std::string& heading : cells[0]) {
    columns.push_back({heading, !columns.empty()});
  }
  std::vector<std::vector<Html>> rows;
  for (const std::vector<std::string>& row : std::span(cells).subspan(1)) {
    rows.emplace_back(row.begin(), row.end());
  }
  Html page = paragraph(first.data_file + ": " + audit_words::data_summary(first.data)) +
              table(columns, rows) +
              footnote(fmt::format("{}", fmt::join(comparison_notes(audits), " "))) +
              (all_classify(audits) ? compared_accuracy(audits) : compared_brackets(audits));
  if (const auto assumed = compared_assumptions(audits); !assumed.empty()) {
    page += section("Assumed", bullet_list({assumed.begin(), assumed.end()}));
  }
  return page;
}

}  // namespace kinkbound::report
