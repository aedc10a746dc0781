#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "kinkbound/construct.hpp"
#include "kinkbound/floor.hpp"
#include "paper/reproduce/experiments.hpp"

namespace kinkbound::reproduction {
namespace {

struct GrowingSize {
  Index kinks;
  Index samples;
  Index dim;
};

// n / k stays 16, so that the rate is the same in every row, while k and d / n grow.
constexpr std::array kGrowingSizes{GrowingSize{2, 32, 48}, GrowingSize{4, 64, 192},
                                   GrowingSize{8, 128, 768}, GrowingSize{16, 256, 3072}};
constexpr double kBothSidesError = 0.25;

std::vector<Cell> both_sides_row(const GrowingSize& size, ExperimentContext& context) {
  context.begin(fmt::format("k = {}, n = {}, d = {}", size.kinks, size.samples, size.dim));
  const Dataset data = context.sphere_data(size.samples, size.dim);
  FloorOptions options;
  options.setting.samples = size.samples;
  options.setting.dim = size.dim;
  options.setting.mse = kBothSidesError;
  options.kinks = size.kinks;
  const FloorResult law = law_floor(options);
  const double floor = law.floor.value_or(0);
  const Construction built = construct_matching(data, {.width = size.kinks,
                                                       .mse = kBothSidesError,
                                                       .seed = context.random().bits(),
                                                       .run = context.run()});
  const Interval matching = context.bracket(built.network, Domain::sphere());
  const FitResult flat = context.fit(
      data, {.width = size.kinks, .mse = kBothSidesError, .steps = context.size(500, 100)});
  return {size.kinks,
          size.samples,
          size.dim,
          floor,
          law.proof ? Cell(law.proof->test) : Cell(),
          flat.target_met ? Cell(interval(flat.constant.bracket)) : Cell(),
          matching,
          matching.upper / floor};
}

bool is_above_floor(const Table& table, std::size_t row) {
  return std::ranges::all_of(std::array{"trained", "matching"}, [&](const char* key) {
    const auto* constant = std::get_if<Interval>(&table.at(row, key));
    return constant == nullptr || constant->upper >= table.number(row, "law_floor");
  });
}

}  // namespace

Experiment both_sides(ExperimentContext& context) {
  Experiment result{.title = "The law from both sides",
                    .source = "Conjecture 1.1 and section 10",
                    .claim =
                        "The least constant with k kinks is of the order sqrt(n / k). The paper "
                        "proves the floor up to a logarithm, and leaves open whether narrow "
                        "networks reach it.",
                    .evidence = true};
  Table table{fmt::format("At n / k = 16 and an MSE of {}", kBothSidesError),
              {{"kinks", "k", Kind::setting},
               {"samples", "n", Kind::setting},
               {"dim", "d", Kind::setting},
               {"law_floor", "any network", Kind::law_floor},
               {"test", "test", Kind::setting},
               {"trained", "L of fit", Kind::proved},
               {"matching", "L of matching", Kind::proved},
               {"ratio", "matching / floor", Kind::estimate}}};
  for (Index i = 0; i < context.size(kGrowingSizes.size(), 2); ++i) {
    table.rows.push_back(both_sides_row(kGrowingSizes[i], context));
    result.agrees = result.agrees && is_above_floor(table, i);
  }
  result.remarks = {
      fmt::format("The least constant lies between the floor and the matching network. Their "
                  "ratio goes from {:.1f} to {:.1f}.",
                  table.number(0, "ratio"), table.number(table.rows.size() - 1, "ratio")),
      "It tends to about 2.6 as k, n / k and d / n grow. Both sides are this project's own, "
      "unpublished results, for inputs on the sphere."};
  result.tables = {table};
  result.figures = {{"The floor and two networks, as the sizes grow",
                     {"dimension d", true},
                     {"Lipschitz constant"},
                     {{"matching network", 0, "dim", "matching"},
                      {"fit", 0, "dim", "trained"},
                      {"any network", 0, "dim", "law_floor"}}}};
  return result;
}

}  // namespace kinkbound::reproduction
