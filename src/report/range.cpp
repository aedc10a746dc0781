#include <fmt/core.h>

#include "report/bounds.hpp"
#include "report/certify.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"
#include "report/value_words.hpp"

namespace kinkbound::report {
namespace {

constexpr Index kMostRangesShown = 64;
constexpr Index kMostInputsOfAPoint = 12;

std::string range_subject(const RangeReport& report) {
  return "The range of each output on " +
         report.ranges.question.domain.describe(report.model.graph.inputs());
}

std::vector<std::string> shown_range_titles(const RangeReport& report) {
  std::vector<std::string> titles =
      value_words::output_titles(report.model, report.ranges.question);
  titles.resize(std::min(std::ssize(titles), kMostRangesShown));
  return titles;
}

/// Enough to show a narrow range that is far from 0.
int range_digits(double least, double most) {
  const double ratio = std::max(std::abs(least), std::abs(most)) / (most - least);
  return ratio > 1 ? 6 + static_cast<int>(std::min(std::log10(ratio), 9.0)) : 6;
}

value_words::Cells range_cells(const RangeReport& report) {
  const OutputRanges& ranges = report.ranges;
  value_words::Cells cells{{"", "proved least", "attained least", "attained most", "proved most"}};
  for (Index k = 0; const std::string& title : shown_range_titles(report)) {
    const int digits = range_digits(ranges.least[k], ranges.most[k]);
    cells.push_back(
        {title, decimal_down(ranges.least[k], digits), decimal_up(ranges.least_attained[k], digits),
         decimal_down(ranges.most_attained[k], digits), decimal_up(ranges.most[k], digits)});
    ++k;
  }
  return cells;
}

std::string omitted_ranges(const RangeReport& report) {
  return report.ranges.most.size() <= kMostRangesShown
             ? ""
             : fmt::format("only the first {} outputs: the JSON has all", kMostRangesShown);
}

Html extreme_points(const RangeReport& report) {
  const OutputRanges& ranges = report.ranges;
  if (ranges.most_points.cols() > kMostInputsOfAPoint) {
    return footnote("The JSON has the points at which the outputs come nearest to their bounds.");
  }
  value_words::Cells cells{{""}};
  for (Index j = 0; j < ranges.most_points.cols(); ++j) {
    cells[0].push_back(value_words::entry_title("input", report.model.input_names, j));
  }
  for (Index k = 0; const std::string& title : shown_range_titles(report)) {
    for (const Matrix* points : {&ranges.least_points, &ranges.most_points}) {
      cells.push_back({title + (points == &ranges.least_points ? ", least" : ", most")});
      for (const double x : points->row(k)) {
        cells.back().push_back(fmt::format("{:.4g}", x));
      }
    }
    ++k;
  }
  return section("Where the ends are attained", value_words::cells_html(cells));
}

}  // namespace

std::string range_text(const RangeReport& report) {
  const std::string omitted = omitted_ranges(report);
  const std::string notes = value_words::gate_line("every output", report.gate, report.model) +
                            (omitted.empty() ? "" : labelled_line("Shown", omitted)) +
                            (report.search ? stopped_line(report.search->status) : "") +
                            assumption_lines(report.model);
  return fmt::format("{}\n{}\n  {}\n\n{}{}{}", headline(report.file, report.model),
                     range_subject(report), value_words::proof_text(report.search),
                     value_words::cells_text(range_cells(report)), notes.empty() ? "" : "\n",
                     notes);
}

std::string range_json(const RangeReport& report) {
  const OutputRanges& ranges = report.ranges;
  Json fields = value_words::opening_fields(report.file, report.model, report.search);
  fields.update(question_fields(ranges.question));
  fields.erase("norm");
  fields.erase("metric");
  fields["least"] = vector_json(ranges.least);
  fields["most"] = vector_json(ranges.most);
  fields["least_attained"] = vector_json(ranges.least_attained);
  fields["most_attained"] = vector_json(ranges.most_attained);
  fields["least_points"] = value_words::matrix_json(ranges.least_points);
  fields["most_points"] = value_words::matrix_json(ranges.most_points);
  value_words::add_gate(fields, report.gate);
  if (report.search) {
    fields["nodes"] = report.search->nodes;
    fields["seconds"] = report.search->seconds;
  }
  return json_text(fields);
}

Html range_html(const RangeReport& report) {
  const OutputRanges& ranges = report.ranges;
  std::vector<PlotRange> bars;
  for (Index k = 0; const std::string& title : shown_range_titles(report)) {
    const auto text = [](const std::string& least, const std::string& most) {
      return fmt::format("{} to {}", least, most);
    };
    bars.push_back({title, ranges.least[k], ranges.most[k],
                    text(decimal_down(ranges.least[k], 4), decimal_up(ranges.most[k], 4))});
    if (ranges.least_attained[k] <= ranges.most_attained[k]) {
      bars.push_back(
          {"attained", ranges.least_attained[k], ranges.most_attained[k],
           text(decimal_up(ranges.least_attained[k], 4), decimal_down(ranges.most_attained[k], 4)),
           1});
    }
    ++k;
  }
  const std::string omitted = omitted_ranges(report);
  return value_words::headline_paragraph(report.file, report.model) +
         callout(paragraph(range_subject(report) + ": " + value_words::proof_text(report.search) +
                           ".") +
                 value_words::gate_paragraph("every output", report.gate, report.model)) +
         range_plot("Each output stays in its first bar, and reaches both ends of its second.",
                    {.title = "value"}, bars) +
         value_words::cells_html(range_cells(report)) +
         (omitted.empty() ? Html() : footnote("This page has " + omitted + ".")) +
         (report.search ? value_words::stopped_footnote(report.search->status) : Html()) +
         extreme_points(report) + value_words::assumptions_section(report.model);
}

}  // namespace kinkbound::report
