#include "report/figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/bounds.hpp"
#include "report/plot.hpp"

namespace kinkbound::report {

Html bracket_figure(const CertifyResult& result) {
  const double lower = result.bracket.lower();
  const double upper = result.bracket.upper();
  std::vector<PlotRange> ranges{
      {"Proved bracket", lower, upper, decimal_down(lower, 4) + " to " + decimal_up(upper, 4)}};
  if (const double product = result.norm_product; std::isfinite(product)) {
    ranges.push_back({"Product of norms", product, product,
                      fmt::format("{:.4g} (estimate)", product),
                      /*colour=*/1, /*hollow=*/true});
  }
  return range_plot("The Lipschitz constant", {.include = {0}}, ranges);
}

Html kink_figure(const CanonResult& result) {
  if (result.kinks.empty()) {
    return {};
  }
  std::vector<PlotPoint> points;
  points.reserve(result.kinks.size());
  for (const CanonKink& kink : result.kinks) {
    points.push_back({0, kink.strength});
  }
  std::ranges::sort(points, std::greater(), &PlotPoint::y);
  for (size_t rank = 0; rank < points.size(); ++rank) {
    points[rank].x = static_cast<double>(rank + 1);
  }
  constexpr size_t kMostMarks = 200;
  const auto mark = points.size() > kMostMarks ? Mark::line : Mark::points;
  return plot("Kinks, the strongest first", {.title = "Rank", .whole = true},
              {.title = "Strength", .logarithmic = true}, {{"", mark, points}});
}

}  // namespace kinkbound::report
