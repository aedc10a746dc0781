#include "proof/values/pairs.hpp"

namespace kinkbound::proof {

// A convex function is above its tangents, so only one of the two ranges matters for each side.
Interval pair_slopes(const GraphProblem& joint, const Ranges& ranges, const UnitPair& pair,
                     int side) {
  const Activation& activation = joint.activation_of(pair.first);
  const UnitBounds& own = ranges.units[pair.first];
  const UnitBounds& other = ranges.units[pair.second];
  if (activation.is_piecewise_linear() && std::ranges::is_sorted(activation.slopes())) {
    return side == 1 ? own.slopes : other.slopes;
  }
  const bool overlap = own.range.low < other.range.high && other.range.low < own.range.high;
  return overlap ? hull(own.slopes, other.slopes)
                 : inner_slopes(activation, hull(own.range, other.range));
}

// It is bilinear, so it is largest at a corner.
double sector_gain(double weight, double slope, Interval slopes, Interval deltas) {
  double gain = -kUnproved;
  for (const double s : {slopes.low, slopes.high}) {
    for (const double delta : {deltas.low, deltas.high}) {
      const double size = (std::abs(weight * s) + std::abs(slope) + kUnderflow) * std::abs(delta);
      gain = larger(gain, (weight * s - slope) * delta + chain_error(4) * size);
    }
  }
  return above(gain + kUnderflow);
}

namespace {

/// Back-substitution for one node's pairs may take this many multiplications, a second or two.
constexpr double kMostPairWork = 0x1p35;

double work_to_input(const GraphProblem& problem, Index unit) {
  double work = 0;
  for (const GraphNode& node : std::span(problem.nodes).first(problem.node_of(unit) + 1)) {
    for (const GraphTerm& term : node.terms) {
      work += term.step.work();
    }
  }
  return work;
}

/// Holds the pair's delta if both units are one step from the same node, which has no units.
Interval first_layer_delta(const GraphProblem& problem, const Ranges& ranges,
                           const UnitPair& pair) {
  const Index own = problem.node_of(pair.first);
  const Index other = problem.node_of(pair.second);
  const std::vector<GraphTerm>& terms = problem.nodes[own].terms;
  const std::vector<GraphTerm>& other_terms = problem.nodes[other].terms;
  if (terms.size() != 1 || other_terms.size() != 1 || terms[0].source != other_terms[0].source ||
      problem.nodes[terms[0].source].has_units()) {
    return kWholeLine;
  }
  const Index j = pair.first - problem.first_unit[own];
  const Index k = pair.second - problem.first_unit[other];
  Vector gaps = Vector::Zero(terms[0].step.cols());
  terms[0].step.for_each_in_row(j, [&](Index column, double weight) { gaps[column] = weight; });
  other_terms[0].step.for_each_in_row(k,
                                      [&](Index column, double weight) { gaps[column] -= weight; });
  const auto sizes =
      ranges.absolute_sums.segment(problem.first_value[terms[0].source], gaps.size());
  const double bias = std::abs(problem.nodes[own].bias[j] - problem.nodes[other].bias[k]);
  const double reach =
      (gaps.cwiseAbs().dot(sizes) + bias) * (1 + chain_error(gaps.size() + 4)) + kUnderflow;
  return {-reach, reach};
}

/// Below (side 0) or above (side 1) s * delta.
Line sector_line(Interval slopes, Interval deltas, int side) {
  if (slopes.low == slopes.high) {
    return {slopes.low, 0};
  }
  const double right = deltas.high / (deltas.high - deltas.low);
  const double share = std::fmin(std::fmax(right, 0), 1) * (slopes.high - slopes.low);
  const double slope = side == 1 ? slopes.low + share : slopes.high - share;
  const double sign = side == 1 ? 1 : -1;
  return {slope, sign * sector_gain(sign, sign * slope, slopes, deltas)};
}

/// Narrows the range of a unit with kinks to base + change.
void narrow_to_sum(const Activation& activation, Interval base, Interval change, UnitBounds& unit) {
  const Interval range =
      intersection(unit.range, {below(base.low + change.low), above(base.high + change.high)});
  if (!unit.stable() && range.low <= range.high &&
      (range.low > unit.range.low || range.high < unit.range.high)) {
    unit = unit_bounds(activation, range);
  }
}

}  // namespace

void PairFinder::sum_absolute_terms(Index index, Ranges& ranges) {
  const GraphNode& node = paired_.nodes[index];
  Vector sums = node.bias.cwiseAbs();
  for (const auto& [source, step] : node.terms) {
    Vector sizes = ranges.absolute_sums.segment(paired_.first_value[source], step.cols());
    for (Index k = 0; k < sizes.size() && paired_.nodes[source].has_units(); ++k) {
      const UnitBounds& unit = ranges.units[paired_.first_unit[source] + k];
      const auto size = [&](const Line& line) {
        return std::abs(line.slope) * magnitude(unit.range) + std::abs(line.offset);
      };
      sizes[k] = larger(size(unit.lower), size(unit.upper));
    }
    step.add_absolute(sums, sizes);
  }
  ranges.absolute_sums.segment(paired_.first_value[index], node.size()) =
      sums.array() * (1 + chain_error(longest_sum(node) + 4)) + kUnderflow;
}

void PairFinder::narrow_listed(const InputRegion& region, Ranges& ranges) {
  substitution_.narrow(ranges, listed_, region);
  for (const Index unit : listed_) {
    ranges.empty = ranges.empty || ranges.units[unit].range.low > ranges.units[unit].range.high;
  }
}

void PairFinder::bound_pairs(std::span<const UnitPair> pairs, const InputRegion& region,
                             Ranges& ranges) {
  listed_.clear();
  for (const UnitPair& pair : pairs) {
    UnitBounds& delta = ranges.units[pair.delta];
    const Interval& own = ranges.units[pair.first].range;
    const Interval& other = ranges.units[pair.second].range;
    delta.range =
        intersection(delta.range, {below(own.low - other.high), above(own.high - other.low)});
    delta.slopes =
        hull(pair_slopes(paired_, ranges, pair, 0), pair_slopes(paired_, ranges, pair, 1));
    if (!delta.stable()) {
      listed_.push_back(pair.delta);
    }
  }
  if (listed_.empty() ||
      static_cast<double>(listed_.size()) * work_to_input(paired_, listed_[0]) <= kMostPairWork) {
    narrow_listed(region, ranges);
  } else {
    for (const UnitPair& pair : pairs) {
      Interval& range = ranges.units[pair.delta].range;
      range = intersection(range, first_layer_delta(paired_, ranges, pair));
    }
  }
  for (const UnitPair& pair : pairs.first(ranges.empty ? 0 : pairs.size())) {
    UnitBounds& delta = ranges.units[pair.delta];
    UnitBounds& own = ranges.units[pair.first];
    UnitBounds& other = ranges.units[pair.second];
    if (const Activation& activation = paired_.activation_of(pair.first);
        activation.is_piecewise_linear()) {
      narrow_to_sum(activation, other.range, delta.range, own);
      narrow_to_sum(activation, own.range, {-delta.range.high, -delta.range.low}, other);
    }
    delta.lower = sector_line(pair_slopes(paired_, ranges, pair, 0), delta.range, 0);
    delta.upper = sector_line(pair_slopes(paired_, ranges, pair, 1), delta.range, 1);
  }
}

// A twin has the same pre-activation as its original, so each takes what is proved of the other.
void PairFinder::bound_twins(Index index, const InputRegion& region, Ranges& ranges) {
  const Index shift = paired_.units() - graph_.joint().units();
  listed_.clear();
  for (Index unit = paired_.first_unit[index]; unit < paired_.first_unit[index + 1]; ++unit) {
    ranges.units[unit] = ranges.units[unit - shift];
    listed_.push_back(unit);
  }
  narrow_listed(region, ranges);
  for (const Index unit : std::span(listed_).first(ranges.empty ? 0 : listed_.size())) {
    ranges.units[unit - shift] = ranges.units[unit] =
        unit_bounds(paired_.activation_of(unit), ranges.units[unit].range);
  }
}

void PairFinder::tighten(Ranges& ranges, const InputRegion& region) {
  const GraphProblem& joint = graph_.joint();
  const bool first_time = std::ssize(ranges.units) < paired_.units();
  if (first_time) {
    // A unit with no partner is read from the first network itself, and is 0 here.
    ranges.units.resize(paired_.units(), {{0, 0}, {0, 0}, {0, 0}, {0, 0}});
    ranges.absolute_sums.conservativeResizeLike(Vector::Zero(paired_.first_value.back()));
    for (const UnitPair& pair : graph_.pairs()) {
      ranges.units[pair.delta] = {};
    }
  }
  const Index first_twin = paired_.size() - (joint.size() - graph_.first_twinned());
  std::span<const UnitPair> rest = graph_.pairs();
  for (Index index = joint.size(); index < paired_.size() && !ranges.empty; ++index) {
    if (first_time) {
      sum_absolute_terms(index, ranges);
    }
    if (index >= first_twin) {
      bound_twins(index, region, ranges);
    } else if (paired_.nodes[index].has_units()) {
      const auto end =
          std::ranges::lower_bound(rest, paired_.first_unit[index + 1], {}, &UnitPair::delta);
      bound_pairs({rest.begin(), end}, region, ranges);
      rest = {end, rest.end()};
    }
  }
}

}  // namespace kinkbound::proof
