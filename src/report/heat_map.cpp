#include "report/heat_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kinkbound::report {
namespace {

constexpr size_t kColumnsInABand = 24;
constexpr size_t kLettersInABand = 96;
/// The strongest colour is this share of the pure one, so that a mark can still be read on it.
constexpr double kStrongestTint = 75;
constexpr const char* kHatching =
    "repeating-linear-gradient(45deg,var(--wash) 0 2px,transparent 2px 7px),";

std::string heat_colour(double share) {
  return fmt::format("color-mix(in srgb,var(--c{}) {:.0f}%,var(--wash))", share < 0 ? 0 : 1,
                     kStrongestTint * std::abs(share));
}

Html heat_label(const std::string& text) {
  return Html::element("div", {{"class", "kb-footnote"}, {"style", "white-space:nowrap"}}, text);
}

/// Names that would run into their neighbours stand upright.
Html column_label(const std::string& text, bool upright) {
  constexpr const char* kUpright = "writing-mode:vertical-rl;rotate:180deg;place-self:end center";
  return upright ? Html::element("div", {{"style", kUpright}}, heat_label(text)) : heat_label(text);
}

Html heat_cell(const HeatCell& cell, double largest) {
  const std::string style = fmt::format(
      "background:{}linear-gradient(90deg,{} 50%,{} "
      "50%);font-weight:600;height:26px;line-height:26px",
      cell.hatched ? kHatching : "", heat_colour(cell.low / largest),
      heat_colour(cell.high / largest));
  return Html::element("div", {{"title", cell.title}, {"style", style}}, cell.mark);
}

Html heat_legend(double largest) {
  Html legend;
  for (const double share : {-1.0, -0.5, 0.0, 0.5, 1.0}) {
    const Html swatch = Html::element(
        "span", {{"class", "kb-swatch"}, {"style", "background:" + heat_colour(share)}});
    legend += Html::element("span", swatch + fmt::format("{:.3g}", share * largest));
  }
  return Html::element("div", {{"class", "kb-legend"}}, legend);
}

}  // namespace

Html heat_map(const std::string& caption, const std::string& corner,
              const std::vector<std::string>& rows, const std::vector<std::string>& columns,
              const std::vector<HeatCell>& cells) {
  double largest = 0;
  for (const HeatCell& cell : cells) {
    largest = std::max({largest, -cell.low, cell.high});
  }
  largest = largest > 0 ? largest : 1;
  const size_t count = columns.size();
  const std::string grid = fmt::format(
      "display:grid;grid-template-columns:minmax(70px,max-content) "
      "repeat({},minmax(24px,140px));gap:3px;"
      "justify-content:safe center;align-items:center;text-align:center;margin:10px 0",
      std::min(count, kColumnsInABand));
  const bool upright = std::ranges::any_of(columns, [&](const std::string& label) {
    return label.size() * std::min(count, kColumnsInABand) > kLettersInABand;
  });
  Html bands;
  for (size_t first = 0; first < count; first += kColumnsInABand) {
    const auto line = [&](const std::string& label, const auto& entry) {
      Html entries = heat_label(label);
      for (size_t j = first; j < first + std::min(count, kColumnsInABand); ++j) {
        entries += j < count ? entry(j) : heat_label("");
      }
      return entries;
    };
    Html band = line(corner, [&](size_t j) { return column_label(columns[j], upright); });
    for (size_t i = 0; i < rows.size(); ++i) {
      band += line(rows[i], [&](size_t j) { return heat_cell(cells[i * count + j], largest); });
    }
    bands += Html::element("div", {{"style", grid}}, band);
  }
  return Html::element(
      "figure",
      heat_legend(largest) +
          Html::element("div", {{"class", "kb-scroll"}, {"role", "img"}, {"aria-label", caption}},
                        bands) +
          Html::element("figcaption", {{"class", "kb-footnote"}}, caption));
}

}  // namespace kinkbound::report
