#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "paper/sweep/exponent.hpp"
#include "report/plot.hpp"
#include "report/sweep.hpp"
#include "report/sweep_summary.hpp"

namespace kinkbound::report {
namespace {

enum SweepColour : int { kReached, kLawFloor, kDataFloor, kMatching, kFormLimit, kRate };

/// The shapes that a line joins: those of one width, or all if only the width varies.
std::vector<std::vector<SweepShape>> sweep_lines(const SweepSpec& spec,
                                                 const std::vector<SweepShape>& shapes) {
  std::vector<std::vector<SweepShape>> lines;
  for (const SweepShape& shape : shapes) {
    if (lines.empty() || (spec.samples.size() > 1 && lines.back().back().width != shape.width)) {
      lines.emplace_back();
    }
    lines.back().push_back(shape);
  }
  return lines;
}

/// The line with the group's exponent through the middle of its usable cells.
Series fitted_series(const SweepResult& result, const SweepGroup& group, double exponent) {
  std::vector<double> ratios;
  double log_scale = 0;
  for (const SweepRecord& record : result.records) {
    const SweepCell& cell = record.cell;
    if (sweeping::in_group(record, group) && sweeping::is_usable(record)) {
      ratios.push_back(static_cast<double>(cell.samples) / static_cast<double>(cell.width));
      log_scale += std::log(record.upper) - exponent * std::log(ratios.back());
    }
  }
  const double scale = std::exp(log_scale / static_cast<double>(ratios.size()));
  Series series{fmt::format("exponent {:.2f} (estimate)", exponent), Mark::dashed, {}, kReached};
  for (const double ratio : {std::ranges::min(ratios), std::ranges::max(ratios)}) {
    series.points.push_back({ratio, scale * std::pow(ratio, exponent)});
  }
  return series;
}

/// The trained networks and the law's floor come first.
std::vector<Series> line_series(const std::vector<SweepShape>& line) {
  Series reached{"trained (proved)", Mark::line_and_points, {}, kReached};
  Series law{"law's floor", Mark::line_and_points, {}, kLawFloor};
  Series data{"data floor", Mark::line_and_points, {}, kDataFloor};
  Series missed{"target missed", Mark::points, {}, kRate};
  Series matching{"matching network", Mark::line_and_points, {}, kMatching};
  Series limit{"form limit (U)", Mark::dashed, {}, kFormLimit};
  for (const SweepShape& shape : line) {
    if (shape.lower > 0) {
      (shape.met ? reached : missed).points.push_back({shape.ratio(), shape.lower, shape.upper});
    }
    if (const double floor = shape.law_floor.value_or(0); shape.met && floor > 0) {
      law.points.push_back({shape.ratio(), floor});
    }
    if (shape.met && shape.data_floor > 0) {
      data.points.push_back({shape.ratio(), shape.data_floor});
    }
    if (shape.met && shape.matching_upper) {
      matching.points.push_back({shape.ratio(), *shape.matching_upper});
    }
    if (shape.met && shape.form_limit) {
      limit.points.push_back({shape.ratio(), *shape.form_limit});
    }
  }
  return {reached, law, data, matching, limit, missed};
}

/// Gives the line of each width its own marker. The legend names each series once.
void add_line(std::vector<Series> line, const std::vector<std::vector<SweepShape>>& lines,
              size_t index, std::vector<Series>& all) {
  for (Series& series : line) {
    series.marker_name = lines.size() > 1 ? fmt::format("m = {}", lines[index][0].width) : "";
    series.marker = static_cast<int>(index);
    if (std::ranges::count(all, series.name, &Series::name) > 0) {
      series.name.clear();
    }
    if (!series.points.empty()) {
      all.push_back(std::move(series));
    }
  }
}

Html ratio_plot(const std::string& subject, const std::vector<Series>& series) {
  return plot(
      subject + "Each bar spans the proved brackets of the seeds. Values of 0 are not drawn.",
      {.title = "samples per unit, n/m", .logarithmic = true},
      {.title = "Lipschitz constant", .logarithmic = true}, series);
}

Html activation_plot(const SweepResult& result, const SweepPanel& panel) {
  std::vector<Series> series;
  int colour = 0;
  for (const SweepGroup& group : panel.groups) {
    const auto lines = sweep_lines(result.spec, sweep_shapes(result, group));
    for (size_t k = 0; k < lines.size(); ++k) {
      const std::vector<Series> all = line_series(lines[k]);
      Series floor{"", lines[k].size() > 1 ? Mark::dashed : Mark::points, all[1].points, colour};
      Series trained{group.activation.name(), all[0].mark, all[0].points, colour};
      add_line({std::move(trained), std::move(floor)}, lines, k, series);
    }
    ++colour;
  }
  return ratio_plot("The activations side by side, each above the floor that applies to it. ",
                    series);
}

Html sweep_plot(const SweepResult& result, const SweepGroup& group) {
  const std::vector<SweepShape> shapes = sweep_shapes(result, group);
  std::vector<Series> series;
  const auto lines = sweep_lines(result.spec, shapes);
  for (size_t k = 0; k < lines.size(); ++k) {
    add_line(line_series(lines[k]), lines, k, series);
  }
  const auto [first, last] = std::ranges::minmax(shapes, {}, &SweepShape::ratio);
  series.push_back(
      {"sqrt(n/m), a rate",
       first.ratio() < last.ratio() ? Mark::dashed : Mark::points,
       {{first.ratio(), std::sqrt(first.ratio())}, {last.ratio(), std::sqrt(last.ratio())}},
       kRate});
  if (group.exponent) {
    series.push_back(fitted_series(result, group, group.exponent->mean));
  }
  return ratio_plot(fmt::format("Networks of {}. {}", group.activation.name(),
                                lines.size() > 1 ? "Each width has its own marker. " : ""),
                    series);
}

Html shape_table(const std::vector<SweepShape>& shapes) {
  const std::vector<std::vector<std::string>> texts = shape_rows(shapes);
  std::vector<TableColumn> columns;
  columns.reserve(texts[0].size());
  for (const std::string& heading : texts[0]) {
    columns.push_back({heading, true});
  }
  std::vector<std::vector<Html>> rows;
  for (const SweepShape& shape : shapes) {
    const std::vector<std::string>& cells = texts[rows.size() + 1];
    rows.emplace_back(cells.begin(), cells.end());
    if (shape.missed > 0) {
      rows.back().back() = badge(cells.back(), Tone::bad);
    }
  }
  return table(columns, rows);
}

Html sentence_list(const std::vector<std::string>& sentences) {
  return bullet_list({sentences.begin(), sentences.end()});
}

}  // namespace

Html sweep_html(std::string_view file, const SweepResult& result) {
  Html content = footnote(fmt::format("{}: {}", file, sweep_status(result)));
  const std::vector<std::string> flagged = under_floor_sentences(result);
  content += flagged.empty()
                 ? callout(paragraph("No cell has a proved upper bound under a floor."))
                 : callout(paragraph(badge("UNDER A FLOOR", Tone::bad)) + sentence_list(flagged));
  for (const SweepPanel& panel : sweep_panels(result)) {
    Html body = panel.groups.size() > 1 ? activation_plot(result, panel) : Html();
    for (const SweepGroup& group : panel.groups) {
      Html exponents = Html::element("strong", "Exponent:");
      for (const std::string& sentence : exponent_sentences(result, group)) {
        exponents += " " + sentence;
      }
      body += paragraph(exponents) + sweep_plot(result, group);
    }
    content += section(panel.title, body + shape_table(panel.shapes));
  }
  return content + section("How to read this", sentence_list(sweep_notes(result)));
}

}  // namespace kinkbound::report
