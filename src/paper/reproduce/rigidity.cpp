#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "kinkbound/canon.hpp"
#include "kinkbound/construct.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {
namespace {

enum class Plant { none, cancelling, near_parallel };

constexpr double kPaperRatio = 0.50;
constexpr std::array kPlantNames{"none", "cancelling", "near-parallel"};

/// Without its last two coordinates, a uniform point of a sphere is uniform in the ball.
Matrix ball_points(Index count, Index dim, ExperimentContext& context) {
  return context.sphere_data(count, dim + 2).inputs.leftCols(dim);
}

Network planted_network(Index dim, Index width, Plant plant, ExperimentContext& context) {
  PlantedOptions options{.dim = dim, .width = width, .seed = context.random().bits()};
  (plant == Plant::near_parallel ? options.cancelling : options.near_parallel) = 0;
  Network network = construct_planted(options).network;
  if (plant == Plant::none) {
    network.output_weight(0, width) = network.output_weight(0, width + 1) = 0;
  }
  return network;
}

std::vector<Cell> rigidity_row(const Network& network, Index width, const char* plant, Cell paper,
                               const Matrix& points, ExperimentContext& context) {
  const Domain ball = Domain::ball(1);
  const CanonResult form = canon(network, {.domain = ball, .run = context.run()});
  const double largest = std::ranges::max(form.kinks, {}, &CanonKink::strength).strength;
  const double sampled = sampled_slope(network, points, false);
  return {plant,
          network.inputs(),
          width,
          std::ssize(form.kinks),
          largest,
          sampled,
          context.bracket(network, ball),
          std::move(paper),
          largest / (2 * sampled)};
}

void judge_rigidity(Experiment& result) {
  const Table& table = result.tables[0];
  Index sampled = 0;
  Index proved = 0;
  double least = 1;
  double most = 0;
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    const double ratio =
        table.number(i, "coefficient") / (2 * std::get<Interval>(table.at(i, "constant")).lower);
    sampled += table.number(i, "ratio") <= 1 ? 1 : 0;
    // The coefficient is rounded, and a ratio of 1 is attained.
    proved += ratio <= 1 + 1e-9 ? 1 : 0;
    if (std::holds_alternative<double>(table.at(i, "paper"))) {
      least = std::min(least, ratio);
      most = std::max(most, ratio);
    }
  }
  result.agrees =
      proved == std::ssize(table.rows) && least > kPaperRatio - 0.005 && most < kPaperRatio + 0.005;
  result.remarks = {
      fmt::format("Of {} networks, max |alpha| <= 2 L holds for {} with the sampled L, and for {} "
                  "with the lower end of the bracket.",
                  table.rows.size(), sampled, proved),
      fmt::format("With that lower end, the near-parallel pairs have ratios from {:.4f} to {:.4f}. "
                  "That is not the lemma's limit: |x_1| has the ratio {:.4f}.",
                  least, most, table.number(table.rows.size() - 1, "ratio"))};
}

}  // namespace

Experiment rigidity(ExperimentContext& context) {
  Experiment result{.title = "Rigidity of kinks",
                    .source = "Section 11 and Lemma 3.1",
                    .claim =
                        "On the ball, each kink's coefficient alpha is at most 2 L in size, "
                        "even with a pair of 1e6 and -1e6 planted on one hyperplane. A "
                        "near-parallel pair of 1e4 and -1e4 gives the ratio "
                        "max |alpha| / (2 L) = 0.50."};
  Table table{"Random networks on the unit ball",
              {{"plant", "planted", Kind::setting},
               {"dim", "d", Kind::setting},
               {"width", "m", Kind::setting},
               {"kinks", "kinks", Kind::setting},
               {"coefficient", "max |alpha|", Kind::estimate},
               {"sampled", "sampled L", Kind::estimate},
               {"constant", "L", Kind::proved},
               {"paper", "ratio", Kind::paper},
               {"ratio", "ratio", Kind::estimate}}};
  const auto add_trials = [&](Index dim, const std::vector<Index>& widths) {
    // About 1 point in 2,000 falls between the two near-parallel planes.
    const Matrix points = ball_points(context.size(30000, 1000), dim, context);
    for (const Index width : widths) {
      context.begin(fmt::format("d = {}, m = {}", dim, width));
      for (const Plant plant : {Plant::none, Plant::cancelling, Plant::near_parallel}) {
        const Cell paper = plant == Plant::near_parallel ? Cell(kPaperRatio) : Cell();
        table.rows.push_back(rigidity_row(planted_network(dim, width, plant, context), width,
                                          kPlantNames[static_cast<int>(plant)], paper, points,
                                          context));
      }
    }
  };
  for (const Index dim : context.sizes({3, 5, 10}, {3})) {
    add_trials(dim, context.sizes({6, 10, 20}, {6}));
  }
  add_trials(context.size(40, 5), {context.size(80, 10)});
  table.rows.push_back(
      rigidity_row(absolute_value(3), 2, "|x_1| alone", {}, ball_points(100, 3, context), context));
  result.tables = {table};
  judge_rigidity(result);
  return result;
}

}  // namespace kinkbound::reproduction
