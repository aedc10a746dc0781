#include "report/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/bounds.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"
#include "report/value_words.hpp"

namespace kinkbound::report {
namespace {

const char* diff_verdict_name(DiffVerdict verdict) {
  if (verdict == DiffVerdict::undecided) {
    return "undecided";
  }
  return verdict == DiffVerdict::equal ? "equal" : "different";
}

/// The name in JSON, and the remark in text.
std::pair<const char*, const char*> diff_ending(Status status) {
  switch (status) {
    case Status::closed:
      return {"closed", ""};
    case Status::decided:
      return {"decided", ""};
    case Status::memory_limit:
      return {"memory_limit", ", stopped at the memory limit"};
    case Status::time_limit:
      return {"time_limit", ", stopped at the time limit"};
    case Status::interrupted:
      return {"interrupted", ", interrupted"};
    default:
      return {"stalled", ", no longer narrowing"};
  }
}

std::string diff_bounds_lines(std::string_view title, char symbol, const DiffBounds& bounds) {
  if (std::isinf(bounds.upper)) {
    return fmt::format("{}\n  {} <= {}     proved; no finite upper bound\n", title,
                       decimal_down(bounds.lower), symbol);
  }
  std::string interval = interval_text(bounds.lower, bounds.upper);
  std::ranges::replace(interval, 'L', symbol);
  return fmt::format("{}\n  {}     proved{}, {}{}\n", title, interval,
                     bounds.randomised ? " by a randomised test" : "",
                     gap_text(bounds.lower, bounds.upper), diff_ending(bounds.status).second);
}

std::string leading_entries(const Vector& vector, const std::vector<std::string>& names) {
  constexpr Index kShown = 6;
  std::string text;
  for (Index k = 0; k < std::min(kShown, vector.size()); ++k) {
    text += fmt::format("{}{}{:.6g}", k > 0 ? ", " : "",
                        std::ssize(names) == vector.size() ? names[k] + " = " : "", vector[k]);
  }
  return vector.size() > kShown ? fmt::format("{}, ... ({} in all)", text, vector.size()) : text;
}

std::string diff_point_lines(const DiffResult& result, const GraphModel& model) {
  if (result.point) {
    return (result.around ? labelled_line("Near row", std::to_string(result.point_row)) : "") +
           labelled_line("At x", leading_entries(result.point->x, model.input_names)) +
           labelled_line("A(x)", leading_entries(result.point->first, model.output_names)) +
           labelled_line("B(x)", leading_entries(result.point->second, model.output_names)) +
           labelled_line("A - B", leading_entries(result.point->difference, model.output_names));
  }
  if (result.verdict == DiffVerdict::different) {
    return labelled_line("Point", "none found in float64, but the exact forms differ");
  }
  return labelled_line("Reason", "the two do not cancel, yet no point found tells A from B");
}

std::string proof_text(const GraphModel& first, const GraphModel& second) {
  std::vector<Guess> guesses = first.guesses;
  for (const Guess& guess : second.guesses) {
    if (std::ranges::count(guesses, guess.subject, &Guess::subject) == 0) {
      guesses.push_back(guess);
    }
  }
  const bool dropped = (!first.head.steps.empty() && !first.head.kept) ||
                       (!second.head.steps.empty() && !second.head.kept);
  return fmt::format(", proved{}{}", dropped ? " before the heads" : "",
                     printable(guesses_text(guesses)));
}

Json diff_bounds_json(const DiffBounds& bounds) {
  Json fields = {{"status", diff_ending(bounds.status).first}, {"lower", bounds.lower}};
  if (std::isfinite(bounds.upper)) {
    fields["upper"] = bounds.upper;
  }
  if (bounds.randomised) {
    fields["error_probability"] = Bracket::kErrorProbability;
  }
  return fields;
}

Json diff_point_json(const DiffPoint& point) {
  Json fields = {{"x", vector_json(point.x)}};
  const auto add_if_finite = [&](const char* name, const Vector& outputs) {
    if (outputs.allFinite()) {
      fields[name] = vector_json(outputs);
    }
  };
  add_if_finite("first", point.first);
  add_if_finite("second", point.second);
  add_if_finite("difference", point.difference);
  return fields;
}

bool has_constant(const DiffReport& report) {
  return !report.from_certificate && !report.result.around;
}

std::string diff_verdict_text(const DiffReport& report) {
  const DiffResult& result = report.result;
  const GraphModel& model = report.first.model;
  return fmt::format(
      "{} ({}){}, {}", diff_verdict_name(result.verdict),
      result.around ? measure_text(result.question, model) + ", for " +
                          value_words::noise_text(*result.around)
                    : question_text(result.question, model),
      result.verdict == DiffVerdict::undecided ? "" : proof_text(model, report.second.model),
      report.from_certificate ? "certificate accepted" : fmt::format("{:.2f} s", result.seconds));
}

value_words::Cells differing_row_cells(const DiffResult& result) {
  constexpr Index kRowsShown = 5;
  value_words::Cells cells{{"row", "attained", "proved"}};
  for (const Index row : value_words::worst_rows(result.rows_upper, kRowsShown)) {
    const double upper = result.rows_upper[row];
    cells.push_back({std::to_string(row), decimal_down(result.rows_lower[row], 4),
                     std::isinf(upper) ? "none" : decimal_up(upper, 4)});
  }
  return cells;
}

Html diff_brackets(const DiffReport& report) {
  const DiffResult& result = report.result;
  value_words::Cells cells{{"", "attained", "proved at most", "gap"}};
  const auto add = [&](const char* name, const DiffBounds& bounds) {
    const bool finite = std::isfinite(bounds.upper);
    cells.push_back(
        {name, decimal_down(bounds.lower), finite ? decimal_up(bounds.upper) : "none",
         finite ? gap_text(bounds.lower, bounds.upper) + diff_ending(bounds.status).second : ""});
  };
  if (result.largest) {
    add("Largest difference, D", *result.largest);
  }
  if (has_constant(report)) {
    add("Lipschitz constant of A - B", result.lipschitz);
  }
  return value_words::cells_html(cells);
}

Html diff_point_section(const DiffReport& report, const DiffPoint& point) {
  constexpr Index kOutputsShown = 32;
  const GraphModel& model = report.first.model;
  const std::vector<std::string> titles = value_words::output_titles(model, report.result.question);
  value_words::Cells cells{{"", "A", "B", "A - B"}};
  std::vector<PlotRange> bars;
  std::vector<Index> shown = value_words::worst_rows(point.difference.cwiseAbs(), kOutputsShown);
  std::ranges::sort(shown);
  for (const Index k : shown) {
    const auto text = [&](const Vector& values) { return fmt::format("{:.6g}", values[k]); };
    const double gap = point.difference[k];
    cells.push_back({titles[k], text(point.first), text(point.second), text(point.difference)});
    bars.push_back({titles[k], std::min(gap, 0.0), std::max(gap, 0.0), fmt::format("{:.3g}", gap)});
  }
  const std::string row =
      report.result.around ? fmt::format(", near row {}", report.result.point_row) : "";
  return section(
      "Where they differ most",
      paragraph(fmt::format("At x = ({}){}:", leading_entries(point.x, model.input_names), row)) +
          value_words::cells_html(cells) +
          range_plot("The difference of each output at that point.", {.title = "A - B"}, bars));
}

}  // namespace

std::string diff_text(const DiffReport& report) {
  const auto& [first, second, result, gate, from_certificate] = report;
  std::string text = "A  " + headline(first.file, first.model) + assumption_lines(first.model) +
                     "B  " + headline(second.file, second.model) + assumption_lines(second.model) +
                     fmt::format("\nVerdict: {}\n", diff_verdict_text(report));
  if (result.verdict != DiffVerdict::equal) {
    if (result.largest) {
      text += diff_bounds_lines("Largest difference", 'D', *result.largest);
    }
    if (result.around) {
      text += "Worst rows\n" + value_words::cells_text(differing_row_cells(result));
    }
    if (has_constant(report)) {
      text += diff_bounds_lines("Lipschitz constant of A - B", 'L', result.lipschitz);
    }
    text += diff_point_lines(result, first.model);
  }
  return text + value_words::gate_line("D", gate, first.model);
}

std::string diff_json(const DiffReport& report) {
  const auto& [first, second, result, gate, from_certificate] = report;
  Json fields = {{"verdict", diff_verdict_name(result.verdict)}};
  if (result.largest) {
    fields["largest"] = diff_bounds_json(*result.largest);
    if (from_certificate) {
      fields["largest"]["status"] = "accepted";
    }
  }
  if (has_constant(report)) {
    fields["lipschitz"] = diff_bounds_json(result.lipschitz);
  }
  if (result.point) {
    fields["point"] = diff_point_json(*result.point);
  }
  value_words::add_gate(fields, gate);
  fields["first"] = model_fields(first.file, first.model);
  fields["second"] = model_fields(second.file, second.model);
  fields.update(question_fields(result.question));
  if (result.around) {
    fields.erase("domain");
    fields.update(value_words::noise_fields(*result.around));
    fields["rows_lower"] = vector_json(result.rows_lower);
    if (result.rows_upper.allFinite()) {
      fields["rows_upper"] = vector_json(result.rows_upper);
    }
    if (result.point) {
      fields["point"]["row"] = result.point_row;
    }
  }
  fields["seconds"] = result.seconds;
  return json_text(fields);
}

Html diff_html(const DiffReport& report) {
  const auto& [first, second, result, gate, from_certificate] = report;
  Html page = value_words::headline_paragraph("A: " + std::string(first.file), first.model) +
              value_words::headline_paragraph("B: " + std::string(second.file), second.model) +
              callout(paragraph("Verdict: " + diff_verdict_text(report) + ".") +
                      value_words::gate_paragraph("D", gate, first.model));
  if (result.verdict != DiffVerdict::equal) {
    page += diff_brackets(report);
    if (result.around) {
      page += section(
          "Worst rows",
          value_words::cells_html(differing_row_cells(result)) +
              value_words::rows_plot("largest difference", result.rows_lower, result.rows_upper) +
              footnote("Only the brackets that could hold the largest difference are narrowed."));
    }
    if (result.point && result.point->difference.allFinite()) {
      page += diff_point_section(report, *result.point);
    }
  }
  GraphModel both = first.model;
  for (const std::string& assumption : second.model.assumptions) {
    if (std::ranges::count(both.assumptions, assumption) == 0) {
      both.assumptions.push_back(assumption);
    }
  }
  return page + value_words::assumptions_section(both);
}

}  // namespace kinkbound::report
