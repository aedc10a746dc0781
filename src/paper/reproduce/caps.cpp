#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "kinkbound/construct.hpp"
#include "paper/reproduce/caps_bracket.hpp"
#include "paper/reproduce/experiments.hpp"
#include "paper/reproduce/measure.hpp"

namespace kinkbound::reproduction {
namespace {

constexpr double kPaperSlope = 2.646;
constexpr double kSamplingSpread = 0.02;
constexpr double kCapRim = 0.75;

const char* separation_word(Separation::Verdict verdict) {
  using enum Separation::Verdict;
  if (verdict == undecided) {
    return "undecided";
  }
  return verdict == holds ? "holds" : "fails";
}

/// Why a network is steeper than Proposition 10.1 allows.
std::string excess_remark(const Construction& built, const Separation& separation, double lower) {
  const std::string found = fmt::format(
      "At n = {}, L is proved to exceed the paper's bound (pi/2) sqrt(7), at about "
      "{:.2f} times its sampled figure. ",
      built.network.width(), lower / kPaperSlope);
  if (separation.overlaps == 0) {
    return found + "No caps overlap, so this contradicts the proposition.";
  }
  return found + fmt::format(
                     "Separation fails: an inner product has the size {:.3f}, and {} pairs of caps "
                     "overlap. Where the rims of two cross, the slope reaches {:.3f}.",
                     std::abs(separation.inner_product), separation.overlaps,
                     built.slope.value_or(0));
}

}  // namespace

Experiment caps(ExperimentContext& context) {
  Experiment result{.title = "The cap interpolant",
                    .source = "Section 11 and Proposition 10.1",
                    .claim =
                        "One cap for each point fits any signs exactly. If all "
                        "|<x_i, x_j>| <= 1/8, then L <= (pi/2) sqrt(7) = 4.156. The sampled "
                        "constant is sqrt(7) = 2.646 at all four sizes."};
  Table constants{"The constant",
                  {{"samples", "n", Kind::setting},
                   {"dim", "d", Kind::setting},
                   {"paper", "sampled L", Kind::paper},
                   {"sampled", "sampled L", Kind::estimate},
                   {"constant", "L", Kind::proved},
                   {"rim_slope", "slope at the rims", Kind::estimate}}};
  Table hypothesis{"The hypothesis, and the fit",
                   {{"samples", "n", Kind::setting},
                    {"separation", "separation", Kind::setting},
                    {"inner_product", "max |<x_i, x_j>|", Kind::estimate},
                    {"overlaps", "overlaps", Kind::setting},
                    {"paper_error", "max error", Kind::paper},
                    {"error", "max error", Kind::estimate}}};
  const double paper_bound = std::numbers::pi / 2 * std::sqrt(7.0);
  const Index count = context.size(2000, 500);
  Index missed = 0;
  Index unseparated = 0;
  for (const Index samples : context.sizes({100, 200, 400, 800}, {3, 30})) {
    const Index dim = context.size(2 * samples, 3600 / samples);
    context.begin(fmt::format("n = {}, d = {}", samples, dim));
    const Dataset data = context.sphere_data(samples, dim);
    const Construction built = construct_caps(data, context.run());
    const Separation separation = built.separation.value_or(Separation{});
    const double sampled = sampled_slope(
        built.network, points_in_caps(data.inputs, kCapRim, count, context.random()), true);
    const Interval general = context.bracket(built.network, built.domain);
    const Interval special = caps_bracket(data, built);
    const Interval constant{std::max(general.lower, special.lower),
                            std::min(general.upper, special.upper)};
    constants.rows.push_back(
        {samples, dim, kPaperSlope, sampled, constant, built.slope.value_or(0)});
    hypothesis.rows.push_back({samples, separation_word(separation.verdict),
                               std::abs(separation.inner_product), separation.overlaps, 2.7e-15,
                               separation.max_error});
    unseparated += separation.verdict == Separation::Verdict::fails ? 1 : 0;
    // Only disjoint caps can refute the proposition.
    if (separation.overlaps == 0 &&
        (constant.lower > paper_bound || std::abs(sampled / kPaperSlope - 1) > kSamplingSpread)) {
      result.agrees = false;
    }
    if (constant.lower > paper_bound) {
      missed += sampled < paper_bound ? 1 : 0;
      result.remarks.push_back(excess_remark(built, separation, constant.lower));
    } else if (constant.upper < paper_bound) {
      result.remarks.push_back(
          fmt::format("At n = {}, {} pairs of caps overlap, and L is proved to be within the "
                      "paper's bound.",
                      samples, separation.overlaps));
    } else {
      result.remarks.push_back(fmt::format(
          "At n = {}, the bracket does not decide whether the paper's bound holds.", samples));
    }
  }
  if (unseparated > 0) {
    result.caveat =
        fmt::format("the premise fails at {} of {} sizes", unseparated, constants.rows.size());
  }
  if (missed > 0) {
    result.remarks.push_back(
        fmt::format("At {} of the sizes, {} samples inside the caps miss the steep part, as the "
                    "paper's did. The proposition assumes separation, and is not at fault.",
                    missed, count));
  }
  result.tables = {constants, hypothesis};
  result.figures = {{"The cap network's constant, sampled and proved",
                     {"samples n", true},
                     {"Lipschitz constant"},
                     {{"sampled L", 0, "samples", "sampled"},
                      {"sampled L", 0, "samples", "paper"},
                      {"L", 0, "samples", "constant"}}}};
  return result;
}

}  // namespace kinkbound::reproduction
