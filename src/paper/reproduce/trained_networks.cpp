#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "kinkbound/data_floor.hpp"
#include "kinkbound/floor.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"
#include "paper/reproduce/recipe.hpp"

namespace kinkbound::reproduction {
namespace {

struct PaperRow {
  Index width;
  double mse;
  double sampled;
};

constexpr std::array kPaperRows{PaperRow{24, 0.152, 5.52}, PaperRow{96, 0.136, 4.88},
                                PaperRow{384, 0.128, 4.75}};

double width_rate(const Dataset& data, Index width) {
  return std::sqrt(static_cast<double>(data.size()) / static_cast<double>(width));
}

std::vector<Cell> recipe_row(const Dataset& data, const PaperRow& paper,
                             ExperimentContext& context) {
  context.begin(fmt::format("the paper's training at width {}", paper.width));
  const Network network = train_by_recipe(data, paper.width, context.size(1500, 450), context);
  const Matrix outputs = evaluate(network, data.inputs);
  double mse = 0;
  for (Index i = 0; i < data.size(); ++i) {
    mse += std::pow(outputs(i, 0) - data.labels(i, 0), 2) / static_cast<double>(data.size());
  }
  const Matrix points = context.sphere_data(context.size(6000, 500), data.inputs.cols()).inputs;
  const double sampled =
      std::max(sampled_slope(network, points, true), sampled_slope(network, data.inputs, true));
  return {paper.width,
          paper.mse,
          mse,
          paper.sampled,
          sampled,
          context.bracket(network, Domain::sphere()),
          sampled / width_rate(data, paper.width)};
}

std::vector<Cell> floor_row(const Dataset& data, const PaperRow& paper,
                            ExperimentContext& context) {
  context.begin(fmt::format("fit and floors at width {}", paper.width));
  const FitResult flat =
      context.fit(data, {.width = paper.width, .mse = paper.mse, .steps = context.size(0, 300)});
  FloorOptions options;
  options.setting.samples = data.size();
  options.setting.dim = data.inputs.cols();
  options.setting.mse = paper.mse;
  options.width = paper.width;
  const std::optional<double> law = law_floor(options).floor;
  const double any_function = data_floor(data, {.mse = paper.mse, .run = context.run()}).floor;
  context.check();
  return {paper.width,
          paper.mse,
          width_rate(data, paper.width),
          law ? Cell(*law) : Cell(),
          any_function,
          flat.mse,
          flat.target_met ? Cell(interval(flat.constant.bracket)) : Cell()};
}

void judge_trained(Experiment& result) {
  const Table& recipe = result.tables[0];
  const Table& floors = result.tables[1];
  const std::size_t rows = recipe.rows.size();
  Index above_rate = 0;
  Index flatter = 0;
  double distance = 0;
  double missed = 0;
  for (std::size_t i = 0; i < rows; ++i) {
    const double lower = std::get<Interval>(recipe.at(i, "constant")).lower;
    const double sampled = recipe.number(i, "sampled");
    above_rate += recipe.number(i, "mse") < 0.5 && lower > floors.number(i, "rate") ? 1 : 0;
    distance = std::max(distance, std::abs(sampled / recipe.number(i, "paper") - 1));
    missed = std::max(missed, 1 - sampled / lower);
    const auto* flat = std::get_if<Interval>(&floors.at(i, "fit_constant"));
    flatter += flat && flat->upper < lower ? 1 : 0;
  }
  // Another draw of the data and the start moves the constant by several per cent.
  constexpr double kSpread = 0.25;
  result.agrees = above_rate == static_cast<Index>(rows) && distance <= kSpread;
  result.remarks = {
      fmt::format("At {} of {} widths the error is under 1/2 and L is proved to exceed "
                  "sqrt(n / m). The sampled constants differ from the paper's by up to {:.0f}%; "
                  "{:.0f}% is allowed, as the data and the start are another draw.",
                  above_rate, rows, 100 * distance, 100 * kSpread),
      fmt::format("Sampling falls up to {:.1f}% short of a slope that the network is proved to "
                  "have. At {} of {} widths, fit is proved flatter than the paper's training.",
                  100 * missed, flatter, rows),
      "The paper calls sqrt(n / m) a floor, but it is a rate and bounds nothing."};
}

}  // namespace

Experiment trained_networks(ExperimentContext& context) {
  Experiment result{.title = "Trained networks and the law",
                    .source = "Section 11 and Theorem 1.2",
                    .claim =
                        "Networks trained on 192 random signs on the sphere in R^24, with a "
                        "penalty on the path norm, have constants near 5 and above "
                        "sqrt(n / m) at every width m."};
  Table recipe{"The paper's training",
               {{"width", "m", Kind::setting},
                {"paper_mse", "MSE", Kind::paper},
                {"mse", "MSE", Kind::estimate},
                {"paper", "sampled L", Kind::paper},
                {"sampled", "sampled L", Kind::estimate},
                {"constant", "L", Kind::proved},
                {"over_rate", "L / sqrt(n/m)", Kind::estimate}}};
  Table floors{"What fit reaches at the paper's errors, and what lies under it",
               {{"width", "m", Kind::setting},
                {"mse", "MSE", Kind::setting},
                {"rate", "sqrt(n/m)", Kind::rate},
                {"law_floor", "any network", Kind::law_floor},
                {"data_floor", "any function", Kind::data_floor},
                {"fit_mse", "MSE of fit", Kind::estimate},
                {"fit_constant", "L of fit", Kind::proved}}};
  const Dataset data = context.sphere_data(192, 24);
  for (Index i = 0; i < context.size(kPaperRows.size(), 1); ++i) {
    recipe.rows.push_back(recipe_row(data, kPaperRows[i], context));
    floors.rows.push_back(floor_row(data, kPaperRows[i], context));
  }
  result.tables = {recipe, floors};
  result.figures = {{"The constant against the width",
                     {"width m", true},
                     {"Lipschitz constant"},
                     {{"sampled L", 0, "width", "paper"},
                      {"the paper's training", 0, "width", "constant"},
                      {"fit", 1, "width", "fit_constant"},
                      {"sqrt(n/m)", 1, "width", "rate"},
                      {"any function", 1, "width", "data_floor"},
                      {"any network", 1, "width", "law_floor"}}}};
  judge_trained(result);
  return result;
}

}  // namespace kinkbound::reproduction
