#include <fmt/core.h>

#include "paper/fit/sample_rows.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {

Experiment sphere_factor(ExperimentContext& context) {
  constexpr Index kDim = 8;
  constexpr double kPaper = 1.000;
  constexpr double kLastDigit = 0.0005;
  Experiment result{.title = "The factor on the sphere",
                    .source = "Section 11 and Lemma 3.2",
                    .claim =
                        "One unit relu(<u, x> - t) / sqrt(1 - t^2) on the sphere in R^8 has "
                        "the constant 1.000 for every t."};
  Table table{"One cap",
              {{"threshold", "t", Kind::setting},
               {"paper", "L", Kind::paper},
               {"sampled", "sampled L", Kind::estimate},
               {"constant", "L", Kind::proved}}};
  Index held = 0;
  for (const double threshold : {0.0, 0.5, 0.9, 0.99, 0.999}) {
    context.begin(fmt::format("t = {}", threshold));
    Network unit = sampling::blank_network(1, kDim);
    unit.hidden_weight(0, 0) = 1;
    unit.hidden_bias[0] = -threshold;
    unit.output_weight(0, 0) = 1 / std::sqrt(1 - threshold * threshold);
    const Matrix points =
        points_in_caps(unit.hidden_weight, threshold, context.size(6000, 500), context.random());
    const Interval constant = context.bracket(unit, Domain::sphere());
    held += constant.lower <= kPaper + kLastDigit && constant.upper >= kPaper - kLastDigit ? 1 : 0;
    table.rows.push_back({threshold, kPaper, sampled_slope(unit, points, true), constant});
  }
  result.agrees = held == std::ssize(table.rows);
  result.remarks = {
      fmt::format("{} of {} brackets hold the paper's figure to its last digit. The "
                  "samples are drawn inside the cap, which uniform ones would miss.",
                  held, table.rows.size())};
  result.tables = {table};
  return result;
}

}  // namespace kinkbound::reproduction
