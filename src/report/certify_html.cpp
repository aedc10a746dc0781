// The page of `certify`: its bracket by layer and over time, and what its witness moves.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "report/bounds.hpp"
#include "report/certify.hpp"
#include "report/figures.hpp"
#include "report/plot.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

/// An axis for brackets, which is logarithmic if they span a wide range.
Axis constant_axis(double least, double greatest) {
  const bool wide = least > 0 && greatest > 10 * least;
  return {.title = wide ? "Lipschitz constant (logarithmic)" : "Lipschitz constant",
          .logarithmic = wide};
}

Html layer_section(const GraphModel& model, const Brackets& brackets) {
  const std::vector<LayerRow> layers = layer_rows(model, brackets);
  if (layers.empty()) {
    return {};
  }
  std::vector<PlotRange> ranges;
  std::vector<std::vector<Html>> rows;
  for (const auto& [layer, label, lower, upper, ratio, growth] : layers) {
    ranges.push_back({layer.depth > 0 ? "layer " + label : label, layer.lower, layer.upper,
                      fmt::format("{} to {}", lower, upper)});
    rows.push_back({label, std::to_string(layer.width), lower, upper, ratio, growth, layer.name});
  }
  const Axis axis = constant_axis(std::ranges::min(ranges, {}, &PlotRange::low).low,
                                  std::ranges::max(ranges, {}, &PlotRange::high).high);
  std::vector<TableColumn> columns;
  columns.reserve(std::size(kLayerHeadings) + 1);
  for (const char* heading : kLayerHeadings) {
    columns.push_back({heading, !columns.empty()});
  }
  const auto named = [](const LayerBracket& layer) { return !layer.name.empty(); };
  columns.push_back({std::ranges::any_of(*brackets.layers, named) ? "Name" : ""});
  return section("By layer",
                 range_plot("Proved brackets for the network up to each layer. A step to the right "
                            "is a layer that makes it steeper, and a longer bar is a wider gap.",
                            axis, ranges) +
                     table(columns, rows) +
                     footnote("Growth is a lower end over the one before it, and is no bound."));
}

Html history_section(const CertifyResult& search) {
  if (search.nodes <= 1) {
    return {};
  }
  Series upper{"upper end", Mark::steps, {}};
  Series lower{"lower end", Mark::steps, {}};
  for (const BracketAtTime& moment : search.history) {
    upper.points.push_back({moment.seconds, moment.upper});
    lower.points.push_back({moment.seconds, moment.lower});
  }
  const BracketAtTime& first = search.history.front();
  return section(
      "Over time",
      plot("Both ends, from the first bracket on. More time helps an end that still moves.",
           {.title = "seconds", .include = {0}}, constant_axis(first.lower, first.upper),
           {upper, lower}));
}

Html witness_section(const GraphModel& model, const VerifyResult& part) {
  constexpr Index kMostBars = 400;
  constexpr Index kMostListed = 8;
  const auto& [x, y] = part.bracket.witness();
  Vector shares = y - x;
  if (const Vector& scale = part.question.input_scale; scale.size() == shares.size()) {
    shares.array() /= scale.array();
  }
  if (!(part.bracket.lower() > 0)) {
    return {};
  }
  shares *= 100 / shares.cwiseAbs().maxCoeff();
  std::vector<Index> order(shares.size());
  std::iota(order.begin(), order.end(), 0);
  const auto size_of = [&](Index k) { return std::abs(shares[k]); };
  // A bar stands for a run of inputs, if they are many, and shows the one that moves most.
  const Index run = (shares.size() + kMostBars - 1) / kMostBars;
  std::vector<PlotPoint> bars;
  for (Index first = 0; first < shares.size(); first += run) {
    const auto inputs = std::span(order).subspan(first, std::min(run, shares.size() - first));
    bars.push_back({static_cast<double>(first), shares[std::ranges::max(inputs, {}, size_of)]});
  }
  std::ranges::stable_sort(order, std::greater(), size_of);
  std::vector<std::vector<Html>> rows;
  for (const Index k : std::span(order).first(std::min(kMostListed, shares.size()))) {
    if (shares[k] != 0) {
      rows.push_back({entry_name(model.input_names, k), fmt::format("{:+.0f}%", shares[k]),
                      fmt::format("{:.4g}", x[k])});
    }
  }
  return section(
      "Which inputs the witness moves",
      plot("The network's slope is at least the lower end between two nearby points. This is the "
           "step from one to the other." +
               (run > 1 ? fmt::format(" A bar shows the largest of {} inputs.", run) : ""),
           {.title = "input", .whole = true},
           {.title = "share of the largest change (%)", .include = {0}},
           {{"", Mark::bars, std::move(bars)}}) +
          table({{"Input"}, {"Change", true}, {"At the value", true}}, rows));
}

}  // namespace

Html certify_html(std::string_view file, const GraphModel& model, const Brackets& brackets) {
  const auto steepest = std::ranges::max_element(
      brackets.parts, {}, [](const VerifyResult& part) { return part.bracket.lower(); });
  const CertifyResult& search = brackets.searches[steepest - brackets.parts.begin()];
  Html report;
  std::string text = brackets_text(file, model, brackets);
  text = text.substr(0, brackets.layers ? text.rfind("\n\n") + 1 : text.size());
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = text.find('\n', begin);
    report += Html::element("div", end > begin ? text.substr(begin, end - begin) : " ");
  }
  Html page = callout(Html::element("pre", {{"style", "margin:0;white-space:pre-wrap"}}, report));
  if (brackets.parts.size() > 1) {
    page += footnote("The figures are of the box with the largest lower end.");
  }
  return page + (brackets.layers ? layer_section(model, brackets) : bracket_figure(search)) +
         history_section(search) + witness_section(model, *steepest);
}

}  // namespace kinkbound::report
