#include <algorithm>

#include "report/plot.hpp"
#include "report/reproduce.hpp"
#include "report/reproduce_words.hpp"

namespace kinkbound::report {
namespace {

Html verdict_badge(const reproduction::Experiment& experiment) {
  const Tone agreed = experiment.evidence ? Tone::neutral : Tone::good;
  return badge(reproduce_words::verdict(experiment), experiment.agrees ? agreed : Tone::bad);
}

Html record_table_html(const reproduction::Table& source) {
  std::vector<TableColumn> columns;
  std::vector<std::vector<Html>> rows(source.rows.size());
  for (std::size_t k = 0; k < source.columns.size(); ++k) {
    const reproduction::Column& column = source.columns[k];
    const Html label = Html::element("small", reproduce_words::words(column.kind).label);
    columns.push_back(
        {Html::element("div", column.heading) + label, !reproduce_words::holds_words(source, k)});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      rows[i].emplace_back(reproduce_words::cell_text(source.rows[i][k], column.kind));
    }
  }
  return paragraph(Html::element("strong", source.caption)) + table(columns, rows);
}

Mark mark_for(reproduction::Kind kind) {
  using enum reproduction::Kind;
  if (kind == rate || kind == law_floor || kind == data_floor) {
    return kind == rate ? Mark::dashed : Mark::line;
  }
  return kind == estimate ? Mark::line_and_points : Mark::points;
}

Series curve_series(const reproduction::Table& source, const reproduction::Curve& curve) {
  const auto kind = std::ranges::find(source.columns, curve.y, &reproduction::Column::key)->kind;
  Series series{curve.name + " (" + reproduce_words::words(kind).label + ")",
                mark_for(kind),
                {},
                curve.colour};
  for (std::size_t i = curve.begin; i < curve.end.value_or(source.rows.size()); ++i) {
    const reproduction::Cell& cell = source.at(i, curve.y);
    if (const auto* range = std::get_if<reproduction::Interval>(&cell)) {
      series.points.push_back({source.number(i, curve.x), range->lower, range->upper});
    } else if (const auto* value = std::get_if<double>(&cell)) {
      series.points.push_back({source.number(i, curve.x), *value});
    }
  }
  return series;
}

Html experiment_html(const reproduction::Experiment& experiment) {
  Html content = paragraph(Html::element("em", experiment.source + ": ") + experiment.claim);
  for (const reproduction::Table& source : experiment.tables) {
    content += record_table_html(source);
  }
  const Html remarks = bullet_list({experiment.remarks.begin(), experiment.remarks.end()});
  content += experiment.agrees ? remarks : callout(remarks);
  for (const auto& [caption, x, y, curves] : experiment.figures) {
    std::vector<Series> series;
    series.reserve(curves.size());
    for (const reproduction::Curve& curve : curves) {
      series.push_back(curve_series(experiment.tables[curve.table], curve));
    }
    const std::vector<double> origin(y.logarithmic ? 0 : 1, 0.0);
    content += plot(caption, {x.title, x.logarithmic}, {y.title, y.logarithmic, origin}, series);
  }
  return Html::element("div", {{"id", experiment.name}},
                       section(Html(experiment.title + " ") + verdict_badge(experiment), content));
}

}  // namespace

Html reproduce_html(const reproduction::Result& result) {
  Html page = paragraph(reproduce_words::introduction(result));
  if (!result.unfinished.empty()) {
    page += callout(reproduce_words::unfinished_text(result));
  }
  std::vector<std::vector<Html>> contents;
  Html sections;
  for (const reproduction::Experiment& experiment : result.experiments) {
    contents.push_back(
        {Html::element("a", {{"href", "#" + experiment.name}, {"style", "color:inherit"}},
                       experiment.title),
         experiment.source, verdict_badge(experiment)});
    sections += experiment_html(experiment);
  }
  std::vector<Html> legend;
  for (const auto& entry : reproduce_words::legend(result)) {
    legend.push_back(Html::element("strong", entry.label) + ": " + entry.meaning);
  }
  return page + table({{"Experiment"}, {"In the paper"}, {"Result"}}, contents) +
         bullet_list(legend) + sections;
}

}  // namespace kinkbound::report
