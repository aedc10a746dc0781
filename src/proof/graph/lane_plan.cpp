#include "proof/graph/lane_plan.hpp"

#include <map>

#include "proof/activations/smooth.hpp"
#include "proof/activations/value_unit.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

/// These keep every count of roundings under 2^17, so that 1% pays for terms of higher order.
constexpr Index kMostLaneValues = Index{1} << 14;
constexpr Index kMostLaneChain = Index{1} << 16;
constexpr double kMostLaneWeights = 0x1p22;
constexpr Index kMostLaneSlices = 256;
constexpr size_t kMostLanePieces = 64;
constexpr float kHigherOrders = 1.01F;

float nearest_float(double value) {
  constexpr float kEndless = std::numeric_limits<float>::infinity();
  if (std::abs(value) <= std::numeric_limits<float>::max()) {
    return static_cast<float>(value);
  }
  return value < 0 ? -kEndless : kEndless;
}

Index whole_tiles(Index rows) {
  return (rows + lanes::kRowsInATile - 1) / lanes::kRowsInATile * lanes::kRowsInATile;
}

/// The floor makes up for a weight that underflows.
void set_weight(lanes::Step& step, Index place, double weight) {
  step.weights[place] = nearest_float(weight);
  step.sizes[place] = weight == 0 ? 0 : float_above(larger(std::abs(weight), 0x1p-100));
}

/// For each row, the columns and weights that are not 0.
std::vector<std::vector<std::pair<Index, double>>> listed_weights(const LinearOperator& given,
                                                                  bool transpose) {
  std::vector<std::vector<std::pair<Index, double>>> rows(transpose ? given.cols() : given.rows());
  for (Index i = 0; i < given.rows(); ++i) {
    given.for_each_in_row(i, [&](Index j, double weight) {
      if (weight != 0) {
        rows[transpose ? j : i].emplace_back(transpose ? i : j, weight);
      }
    });
  }
  return rows;
}

/// Also returns how many roundings one of its sums can add.
std::pair<lanes::Step, Index> lane_step(const LinearOperator& given, Index source, bool transpose) {
  lanes::Step step;
  step.source = source;
  step.rows = transpose ? given.cols() : given.rows();
  step.columns = transpose ? given.rows() : given.cols();
  const auto rows = listed_weights(given, transpose);
  const bool dense = given.kind() == LinearOperator::Kind::dense;
  Index longest = 0;
  for (Index i = 0; i < step.rows && !dense; ++i) {
    step.starts.push_back(std::ssize(step.places));
    longest = larger(longest, std::ssize(rows[i]));
    for (const auto& entry : rows[i]) {
      step.places.push_back(entry.first);
    }
  }
  step.weights.resize(dense ? whole_tiles(step.rows) * step.columns : step.places.size());
  step.sizes.resize(step.weights.size());
  for (Index i = 0, count = 0; i < step.rows; ++i) {
    const Index in_tile = i % lanes::kRowsInATile;
    for (const auto& [j, weight] : rows[i]) {
      set_weight(step,
                 dense ? (i - in_tile) * step.columns + j * lanes::kRowsInATile + in_tile : count++,
                 weight);
    }
  }
  if (dense) {
    longest =
        smaller(step.columns, lanes::kColumnsInABlock) + step.columns / lanes::kColumnsInABlock;
  } else {
    step.starts.push_back(std::ssize(step.places));
  }
  // The weight's own rounding, the product's, and adding the result to others.
  return {std::move(step), longest + 3};
}

lanes::Curve kinked_curve(const Activation& activation) {
  const std::vector<double>& breakpoints = activation.breakpoints();
  lanes::Curve curve;
  const double steepest = steepest_slope(activation);
  curve.steepest = float_above(larger(steepest, 0x1p-100));
  for (size_t k = 0; k < activation.slopes().size(); ++k) {
    const double from = k == 0 ? -kUnproved : breakpoints[k - 1];
    const double to = k == breakpoints.size() ? kUnproved : breakpoints[k];
    const double end = k == 0 ? to : from;
    const double at = std::isfinite(end) ? end : 0;
    const UnitLine point = unit_value_at(activation, at);
    const double slope = activation.slopes()[k];
    const double intercept = point.value - slope * at;
    const double error =
        point.error + chain_error(2) * (std::abs(point.value) + std::abs(slope * at));
    curve.pieces.push_back(
        {float_below(from), float_above(to), nearest_float(slope), nearest_float(intercept)});
    curve.offset = larger(curve.offset, float_above(std::abs(intercept) + 0x1p24 * error));
  }
  return curve;
}

lanes::Curve smooth_curve(const Activation& activation) {
  lanes::Curve curve;
  curve.shape = activation.kind();
  // A range that holds a turn but not its float32 has an end between the two. That is within 2e-7
  // of the turn, where the slope is level to within 1e-13.
  for (const double turn : slope_turns(activation)) {
    const Interval slopes = slope_range(activation, {turn - 0x1p-40, turn + 0x1p-40});
    curve.turns.push_back({nearest_float(turn), float_below(slopes.low), float_above(slopes.high)});
  }
  if (activation.kind() == Activation::Kind::elu) {
    // Only an alpha of exactly 1 leaves the slope without a jump.
    const float alpha = nearest_float(activation.parameter());
    const bool passes_for_1 = alpha == 1 && activation.parameter() != 1;
    curve.parameter = passes_for_1 ? std::nextafter(1.0F, 0.0F) : alpha;
  } else {
    curve.parameter = float_above(magnitude(
        third_derivative_range(activation, kWholeLine, slope_range(activation, kWholeLine))));
  }
  return curve;
}

lanes::LaneNorm lane_norm(Norm norm) {
  if (norm == Norm::l2) {
    return lanes::LaneNorm::l2;
  }
  return norm == Norm::l1 ? lanes::LaneNorm::l1 : lanes::LaneNorm::linf;
}

void set_measures(const GraphProblem& problem, lanes::Plan& plan) {
  const Vector scales =
      problem.slices.input_scales() / largest_entry(problem.slices.input_scales());
  for (Index a = 0; a < scales.size(); ++a) {
    plan.scales[a] = nearest_float(scales[a]);
    plan.squared_scales[a] =
        scales[a] == 0 ? 0 : float_above(larger(scales[a] * scales[a], 0x1p-60));
  }
  plan.output_norm = lane_norm(problem.slices.output_norm());
  if (problem.slices.input_norm() == Norm::linf) {
    plan.stretch = float_above(std::sqrt(static_cast<double>((scales.array() > 0).count())));
  }
}

}  // namespace

float float_above(double value) {
  const float nearest = nearest_float(value);
  return nearest < value ? std::nextafter(nearest, std::numeric_limits<float>::infinity())
                         : nearest;
}

bool fits_lanes(const GraphProblem& problem) {
  if (problem.general) {
    return false;
  }
  double weights = 0;
  Index chain = 0;
  for (const GraphNode& node : problem.nodes) {
    for (const GraphTerm& term : node.terms) {
      weights += term.step.work();
      chain += larger(term.step.longest_row(), term.step.longest_column()) + 4;
    }
    for (const Activation& activation : node.activations()) {
      if (activation.is_piecewise_linear() ? activation.slopes().size() > kMostLanePieces
                                           : !lanes::has_formulas(activation.kind())) {
        return false;
      }
    }
  }
  return problem.inputs() <= lanes::kMostInputs && problem.outputs() <= lanes::kMostOutputs &&
         problem.slices.count() <= kMostLaneSlices &&
         problem.first_value.back() <= kMostLaneValues && weights <= kMostLaneWeights &&
         chain <= kMostLaneChain;
}

lanes::Plan lane_plan(const GraphProblem& problem, float unit) {
  lanes::Plan plan;
  plan.inputs = static_cast<int>(problem.inputs());
  plan.outputs = static_cast<int>(problem.outputs());
  plan.unit = unit;
  set_measures(problem, plan);
  std::map<std::string, std::int32_t> curve_numbers;
  for (const GraphNode& given : problem.nodes) {
    lanes::Node node;
    node.first = plan.entries;
    node.size = given.size();
    plan.entries += whole_tiles(given.size());
    std::ranges::transform(given.bias, std::back_inserter(node.bias), nearest_float);
    node.roundings = 2;
    for (const auto& [index, step] : given.terms) {
      const lanes::Node& source = plan.nodes[index];
      auto [forward, roundings] = lane_step(step, source.first, false);
      node.steps.push_back(std::move(forward));
      node.roundings += kHigherOrders * static_cast<float>(roundings);
      const bool curved = source.curved_sum || !source.curves.empty();
      node.curved_sources.push_back(curved ? 1 : 0);
      node.curved_sum = node.curved_sum || curved;
      if (index > 0) {
        auto [back, roundings_back] = lane_step(step, source.first, true);
        node.transposes.push_back(std::move(back));
        plan.roundings_back += static_cast<float>(roundings_back + 1);
      }
    }
    for (const Activation& activation : given.activations()) {
      const auto [place, is_new] = curve_numbers.try_emplace(activation.name(), plan.curves.size());
      if (is_new) {
        plan.curves.push_back(activation.is_piecewise_linear() ? kinked_curve(activation)
                                                               : smooth_curve(activation));
      }
      node.curves.resize(node.curves.size() + (given.activations().size() == 1 ? node.size : 1),
                         place->second);
    }
    plan.most_roundings = larger(plan.most_roundings, node.roundings);
    plan.nodes.push_back(std::move(node));
  }
  return plan;
}

// On one slice, all inputs are one group or all outputs are, unless both norms are the 2-norm.
std::vector<lanes::Slice> lane_slices(const GraphProblem& problem, SliceRange slices) {
  const auto factors = [](const SidePart& part, Index count, double over) {
    std::vector<float> all(count);
    for (const auto& [index, factor] : part.entries) {
      all[index] = nearest_float(factor / over);
    }
    return all;
  };
  std::vector<lanes::Slice> made;
  for (Index number = slices.first; number < slices.last; ++number) {
    const SidePart inputs = problem.slices.inputs({number, number + 1});
    const SidePart outputs = problem.slices.outputs({number, number + 1});
    if (inputs.groups() > 1 && outputs.groups() > 1) {
      return {};
    }
    lanes::Slice slice{
        inputs.groups() == 1,
        factors(inputs, problem.inputs(), largest_entry(problem.slices.input_scales())),
        factors(outputs, problem.outputs(), 1), lane_norm(problem.slices.output_norm()),
        outputs.entries.size() == 1 ? static_cast<int>(outputs.entries[0].index) : -1};
    if (!slice.of_columns) {
      std::swap(slice.combination, slice.factors);
      slice.norm = lane_norm(dual(problem.slices.input_norm()));
    }
    made.push_back(std::move(slice));
  }
  return made;
}

}  // namespace kinkbound::proof
