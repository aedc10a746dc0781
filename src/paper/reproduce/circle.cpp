#include <fmt/core.h>

#include <numbers>

#include "kinkbound/construct.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {
namespace {

Matrix circle_grid(Index count) {
  Matrix points(count, 2);
  for (Index i = 0; i < count; ++i) {
    // An irrational offset keeps the points off the kinks.
    const double angle = 2 * std::numbers::pi * (static_cast<double>(i) + std::numbers::inv_pi) /
                         static_cast<double>(count);
    points(i, 0) = std::cos(angle);
    points(i, 1) = std::sin(angle);
  }
  return points;
}

}  // namespace

Experiment circle(ExperimentContext& context) {
  constexpr double kPaper = 4.99;
  Experiment result{.title = "Rigidity fails on the circle",
                    .source = "Section 11 and Proposition 3.3",
                    .claim =
                        "Four units on the circle have jumps in slope of 1 that cancel. One "
                        "instance has jump / L = 4.99, where rigidity would allow 2, and the "
                        "ratio can be made as large as one likes."};
  Table table{"The ratio jump / L along arcs, and the stored L along chords",
              {{"instance", "instance", Kind::setting},
               {"paper", "ratio", Kind::paper},
               {"sampled_ratio", "sampled", Kind::estimate},
               {"exact_angles_ratio", "from the angles", Kind::estimate},
               {"stored_constant", "L as stored", Kind::proved}}};
  const Matrix points = circle_grid(context.size(200000, 20000));
  Index steeper = 0;
  const auto add = [&](const std::string& name, std::optional<double> wanted) {
    context.begin(name);
    const Construction built = construct_circle({.ratio = wanted});
    const double slope = built.slope.value_or(0);
    const double ratio = built.coefficient / slope;
    const Interval stored = context.bracket(built.network, built.domain);
    steeper += stored.upper > 2 * slope ? 1 : 0;
    result.agrees &= wanted ? ratio >= *wanted : std::abs(ratio - kPaper) <= 0.005;
    table.rows.push_back({name, wanted ? Cell() : Cell(kPaper),
                          built.coefficient / sampled_slope(built.network, points, true), ratio,
                          stored});
  };
  add("the paper's", std::nullopt);
  for (const double wanted : {10.0, 100.0, 1000.0}) {
    add(fmt::format("built for {}", wanted), wanted);
  }
  result.remarks = {fmt::format(
      "The proposition is checked from the angles, in closed form. Rounded weights part the kinks "
      "that should meet, and the hairline arc between two can have a slope near 1. So the stored "
      "network's bracket is wide in {} of {} rows.",
      steeper, table.rows.size())};
  result.tables = {table};
  return result;
}

}  // namespace kinkbound::reproduction
