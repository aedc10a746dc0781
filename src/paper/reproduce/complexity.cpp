#include <fmt/core.h>

#include <algorithm>

#include "paper/reproduce/correlation.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {

Experiment complexity(ExperimentContext& context) {
  constexpr double kLipschitz = 1;
  const Index dim = context.size(16, 6);
  Experiment result{.title = "The complexity of flat networks",
                    .source = "Section 7, Theorem 7.4",
                    .claim =
                        "The largest correlation (1/n) sum y_i clip(f(x_i)) with random signs "
                        "is on average at most C [(1 + L) / sqrt(n) + L sqrt(m A / n) + "
                        "(1 + L) m d A / n], with A = ln(e m d^3 (2 + 1/L)) free of n.",
                    .evidence = true};
  Table table{fmt::format("The best correlation found under a proved constant of {}, at d = {}",
                          kLipschitz, dim),
              {{"width", "m", Kind::setting},
               {"samples", "n", Kind::setting},
               {"correlation", "correlation", Kind::estimate},
               {"rate", "Theorem 7.4", Kind::rate},
               {"main_term", "L sqrt(m/n)", Kind::rate},
               {"over_main_term", "ratio to it", Kind::estimate}}};
  Figure figure{"The correlation against the sample size",
                {"samples n", true},
                {"correlation with the signs", true},
                {}};
  double most = 0;
  std::string exponents;
  for (const Index width : context.sizes({4, 16, 64}, {4})) {
    std::vector<double> counts;
    std::vector<double> found;
    const std::size_t first = table.rows.size();
    for (const Index samples : context.sizes({128, 512, 2048}, {32, 128})) {
      const auto n = static_cast<double>(samples);
      const auto m = static_cast<double>(width);
      const auto d = static_cast<double>(dim);
      const double logarithm = 1 + std::log(m * d * d * d * (2 + 1 / kLipschitz));
      const double main_term = kLipschitz * std::sqrt(m / n);
      const double rate = (1 + kLipschitz) * (1 / std::sqrt(n) + m * d * logarithm / n) +
                          main_term * std::sqrt(logarithm);
      const double value =
          mean_correlation(search_candidates(samples, dim, width, kLipschitz, context), kLipschitz);
      counts.push_back(n);
      found.push_back(value);
      most = std::max(most, value / rate);
      table.rows.push_back({width, samples, value, rate, main_term, value / main_term});
    }
    exponents += fmt::format("{}{:.2f} at m = {}", exponents.empty() ? "" : ", ",
                             fitted_exponent(counts, found), width);
    figure.curves.push_back(
        {fmt::format("m = {}", width), 0, "samples", "correlation", first, table.rows.size()});
  }
  result.agrees = most <= 1;
  result.remarks = {
      fmt::format("The values found need C >= {:.2g}. Their exponent in n is {}; the theorem's "
                  "leading terms have -0.5.",
                  most, exponents),
      "The search is local, so it estimates the supremum from below."};
  result.tables = {table};
  result.figures = {figure};
  return result;
}

}  // namespace kinkbound::reproduction
