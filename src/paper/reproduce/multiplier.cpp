#include <fmt/core.h>

#include <algorithm>

#include "paper/reproduce/correlation.hpp"
#include "paper/reproduce/experiments.hpp"

namespace kinkbound::reproduction {
namespace {

constexpr double kEpsilon = 0.5;
/// The paper's t* is min(1, 320 c0 Op / sqrt(T)) with Op >= n / d. So it is 1, and every kink
/// counts, for all multiples of this c0 as long as sqrt(T) <= 5 n / d.
constexpr double kLeastFactor = 1.0 / 64;

/// The least multiple of `kLeastFactor` up to 4 at which the share exceeds 1.
template <typename Share>
Cell first_excess(const Share& share) {
  for (int i = 1; i * kLeastFactor <= 4; ++i) {
    if (share(i * kLeastFactor) > 1) {
      return i * kLeastFactor;
    }
  }
  return {};
}

}  // namespace

Experiment multiplier(ExperimentContext& context) {
  const Index dim = context.size(32, 8);
  Experiment result{.title = "The multiplier sum",
                    .source = "Section 9, Conjecture 9.1",
                    .claim =
                        "For some c0, networks of width n / T with a constant of at most "
                        "c0 eps sqrt(T) keep the sum of y_i clip(f(x_i)) under eps n / 4 on "
                        "average. This is open.",
                    .evidence = true};
  Table table{fmt::format("The largest sum found, as a share of eps n / 4, at eps = {} and d = {}",
                          kEpsilon, dim),
              {{"samples", "n", Kind::setting},
               {"load", "T", Kind::setting},
               {"share_eighth", "c0 = 1/8", Kind::estimate},
               {"share_quarter", "c0 = 1/4", Kind::estimate},
               {"share_half", "c0 = 1/2", Kind::estimate},
               {"first_excess", "c0 that exceeds 1", Kind::estimate}}};
  Figure figure{"The least c0 at which the search exceeds the conjectured limit",
                {"samples for each unit, T", true},
                {"c0"},
                {}};
  double least = 4;
  for (const Index samples : context.sizes({512, 2048}, {256})) {
    const std::size_t first = table.rows.size();
    for (const Index load : context.sizes({4, 16, 64}, {16})) {
      const double level = kEpsilon * std::sqrt(static_cast<double>(load));
      const auto candidates = search_candidates(samples, dim, samples / load, level / 2, context);
      const auto share = [&](double factor) {
        return mean_correlation(candidates, factor * level) / (kEpsilon / 4);
      };
      const Cell excess = first_excess(share);
      if (const auto* factor = std::get_if<double>(&excess)) {
        least = std::min(least, *factor);
      }
      table.rows.push_back({samples, load, share(0.125), share(0.25), share(0.5), excess});
    }
    figure.curves.push_back(
        {fmt::format("n = {}", samples), 0, "load", "first_excess", first, table.rows.size()});
  }
  result.agrees = least > kLeastFactor;
  result.remarks = {
      fmt::format("The search stays within the limit in every row for c0 up to {:.2f}. A "
                  "counterexample would be a family in which that value falls to 0 as n grows, "
                  "with T at most a power of ln n.",
                  least - kLeastFactor),
      "Each network is trained by fit and scaled so that its proved constant is c0 eps sqrt(T). "
      "Its constant term alone adds about 0.8 sqrt(n) to the sum. "
      "At these c0 the paper's cut-off t* is 1, so the sum takes in every kink. The search is "
      "local, and gains little from units beyond the d-th, so it is weakest at small T."};
  result.tables = {table};
  result.figures = {figure};
  return result;
}

}  // namespace kinkbound::reproduction
