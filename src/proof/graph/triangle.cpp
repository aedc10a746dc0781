// Let M be the Jacobian of the graph with every weight and slope made absolute. Entry by entry, it
// is at least the true Jacobian's absolute value.
#include "proof/graph/triangle.hpp"

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

/// Rounds a node's sums up, and multiplies them by its steepest slopes.
void pass_steepest(const GraphProblem& problem, const Ranges& ranges, Index index, double share,
                   Vector& sums) {
  sums = sums.array() * (1 + share) + kUnderflow;
  for (Index j = 0; j < sums.size() && problem.nodes[index].has_units(); ++j) {
    const double slope = magnitude(ranges.units[problem.first_unit[index] + j].slopes);
    sums[j] = slope == 0 ? 0 : sums[j] * slope + kUnderflow;
  }
}

/// At least M' * weights.
Vector absolute_column_sums(const GraphProblem& problem, const Ranges& ranges, Vector weights,
                            double safety_factor) {
  std::vector<Vector> sums;
  for (const GraphNode& node : problem.nodes) {
    sums.emplace_back(Vector::Zero(node.size()));
  }
  sums.back() = std::move(weights);
  std::vector<Index> lengths(problem.size());
  for (Index index = problem.size() - 1; index >= 0; --index) {
    pass_steepest(problem, ranges, index, safety_factor * chain_error(lengths[index]), sums[index]);
    for (const auto& [source, step] : problem.nodes[index].terms) {
      step.add_absolute_transposed(sums[source], sums[index]);
      lengths[source] += step.longest_column() + 1;
    }
  }
  return sums[0];
}

/// Whether every path to the output meets a node whose units are all off.
bool is_constant(const GraphProblem& problem, const Ranges& ranges) {
  std::vector<bool> varies{true};
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    const auto is_on = [](const UnitBounds& unit) { return magnitude(unit.slopes) != 0; };
    const auto units = ranges.units.begin() + problem.first_unit[index];
    varies.push_back((!node.has_units() || std::any_of(units, units + node.size(), is_on)) &&
                     std::ranges::any_of(
                         node.terms, [&](const GraphTerm& term) { return varies[term.source]; }));
  }
  return !varies.back();
}

/// At least the norm of the entries that a part covers, each times its factor.
double norm_of_part(const Vector& sums, const SidePart& part, Norm norm) {
  Vector entries(part.entries.size());
  for (Index place = 0; place < entries.size(); ++place) {
    const auto [index, factor] = part.entries[place];
    entries[place] = above(sums[index] * std::abs(factor));
  }
  return length_above(entries, norm);
}

}  // namespace

std::vector<Vector> absolute_tangents(const GraphProblem& problem, const Ranges& ranges,
                                      double safety_factor) {
  std::vector<Vector> sums{problem.slices.input_scales()};
  std::vector<Vector> passed = sums;
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    Vector sum = Vector::Zero(node.size());
    for (const auto& [source, step] : node.terms) {
      step.add_absolute(sum, passed[source]);
    }
    for (const GraphTerm& term : node.terms) {
      passed[term.source].resize(problem.last_reader[term.source] == index ? 0 : term.step.cols());
    }
    const double share = safety_factor * chain_error(longest_sum(node));
    sums.emplace_back(sum.array() * (1 + share) + kUnderflow);
    pass_steepest(problem, ranges, index, share, passed.emplace_back(std::move(sum)));
  }
  return sums;
}

double triangle_bound(const GraphProblem& problem, const Ranges& ranges, SliceRange slices,
                      double safety_factor) {
  if (is_constant(problem, ranges)) {
    return 0;
  }
  const Norm from = problem.slices.input_norm();
  const Norm into = problem.slices.output_norm();
  const SidePart inputs = problem.slices.inputs(slices);
  const SidePart outputs = problem.slices.outputs(slices);
  const auto columns = [&](Vector weights, Norm norm) {
    return norm_of_part(absolute_column_sums(problem, ranges, std::move(weights), safety_factor),
                        inputs, norm);
  };
  // No norm is above the 1-norm, or under the inf-norm.
  if (from == Norm::l1 || (from == Norm::l2 && into != Norm::l2 && outputs.groups() == 1) ||
      into == Norm::l1) {
    Vector covered = Vector::Zero(problem.outputs());
    covered.segment(outputs.entries[0].index, std::ssize(outputs.entries)).setOnes();
    return columns(std::move(covered), dual(from));
  }
  const Vector rows = absolute_tangents(problem, ranges, safety_factor).back();
  if (from != Norm::l2 || into != Norm::l2) {
    return norm_of_part(rows, outputs, into);
  }
  // The squared norm of M is at most the largest row sum of M'M.
  const double top = length_above(rows, Norm::linf);
  const double across = columns((rows / top).array() + kUnderflow, Norm::linf);
  return std::sqrt(top) * std::sqrt(across) * (1 + safety_factor * chain_error(4));
}

}  // namespace kinkbound::proof
