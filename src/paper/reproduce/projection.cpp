#include "paper/reproduce/projection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "kinkbound/floor.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {
namespace {

Cell rate_of(const FloorResult& result, const std::string& source) {
  const auto rate = std::ranges::find(result.rates, source, &PaperRate::source);
  return rate == result.rates.end() ? Cell() : Cell(rate->value);
}

FloorResult any_activation_floor(const Dataset& data, Index width) {
  FloorOptions options;
  options.setting.samples = data.size();
  options.setting.dim = data.inputs.cols();
  options.width = width;
  // For a smooth activation, `law_floor` has only the floor that holds for all of them.
  options.activation = Activation::named("tanh");
  return law_floor(options);
}

/// The law is the same in every frame, so runs of coordinates serve as random frames.
double least_forced_slope(const Dataset& data, Index count, ExperimentContext& context) {
  double least = std::numeric_limits<double>::infinity();
  for (Index first = 0; first + count <= data.inputs.cols(); ++first) {
    context.check();
    least = std::min(least, forced_slope(data, first, count));
  }
  return least;
}

}  // namespace

double forced_slope(const Dataset& data, Index first, Index count) {
  std::vector<Index> order(data.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return data.inputs(i, first); });
  // The function has the same values at the points (z, sqrt(1 - |z|^2)), and those are closest.
  Matrix lifted(data.size(), count + 1);
  std::vector<double> labels;
  for (Index i = 0; i < data.size(); ++i) {
    std::copy_n(&data.inputs(order[i], first), count, &lifted(i, 0));
    lifted(i, count) = 0;
    lifted(i, count) = std::sqrt(std::max(0.0, 1 - row_product(lifted, i, lifted, i)));
    labels.push_back(data.labels(order[i], 0));
  }
  double closest = std::numeric_limits<double>::infinity();
  for (Index i = 0; i < data.size(); ++i) {
    for (Index j = i + 1; j < data.size() && lifted(j, 0) - lifted(i, 0) < closest; ++j) {
      double square = 0;
      for (Index k = 0; k <= count; ++k) {
        square += (lifted(i, k) - lifted(j, k)) * (lifted(i, k) - lifted(j, k));
      }
      if (square < closest * closest && labels[i] != labels[j]) {
        closest = std::sqrt(square);
      }
    }
  }
  return 2 / closest;
}

Experiment projection(ExperimentContext& context) {
  const Index dim = context.size(16, 6);
  Experiment result{.title = "The projection floor",
                    .source = "Section 8, Theorems 8.1 and 8.3",
                    .claim =
                        "Whatever its activation, a network of width m sees p = m + 1 "
                        "directions. To fit n random signs exactly it needs a constant that "
                        "grows like n^(1/p), and even like n^(2/p) up to a logarithm.",
                    .evidence = true};
  Table table{fmt::format("The constant that an exact fit needs, at d = {}", dim),
              {{"width", "m", Kind::setting},
               {"samples", "n", Kind::setting},
               {"forced", "best frame tried", Kind::estimate},
               {"law_floor", "every frame", Kind::law_floor},
               {"rate_8_1", "Theorem 8.1", Kind::rate},
               {"rate_8_3", "Theorem 8.3", Kind::rate}}};
  Figure figure{"The constant needed against the sample size",
                {"samples n", true},
                {"Lipschitz constant", true},
                {}};
  Index above = 0;
  for (const Index width : context.sizes({1, 2, 3}, {1})) {
    std::vector<double> counts;
    std::vector<double> slopes;
    const std::size_t first = table.rows.size();
    for (const Index samples : context.sizes({1000, 4000, 16000, 64000}, {500, 2000})) {
      context.begin(fmt::format("n = {}, m = {}", samples, width));
      const Dataset data = context.sphere_data(samples, dim);
      const FloorResult law = any_activation_floor(data, width);
      counts.push_back(static_cast<double>(samples));
      slopes.push_back(least_forced_slope(data, width + 1, context));
      above += slopes.back() >= law.floor.value_or(0) ? 1 : 0;
      table.rows.push_back({width, samples, slopes.back(), law.floor ? Cell(*law.floor) : Cell(),
                            rate_of(law, "Theorem 8.1"), rate_of(law, "Theorem 8.3")});
    }
    result.remarks.push_back(
        fmt::format("At m = {} the exponent in n is {:.2f}, and 2/p is {:.2f}.", width,
                    fitted_exponent(counts, slopes), 2 / static_cast<double>(width + 1)));
    for (const char* key : {"forced", "law_floor"}) {
      figure.curves.push_back({fmt::format("m = {}", width), 0, "samples", key, first,
                               table.rows.size(), static_cast<int>(width - 1)});
    }
  }
  result.agrees = above == std::ssize(table.rows);
  result.remarks.push_back(fmt::format(
      "The frames tried need at least the floor in {} of {} rows. They are random: one chosen for "
      "the data could need less.",
      above, table.rows.size()));
  result.tables = {table};
  result.figures = {figure};
  return result;
}

}  // namespace kinkbound::reproduction
