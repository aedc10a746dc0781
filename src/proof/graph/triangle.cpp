// Let M be the Jacobian of the graph with every weight and slope made absolute. Entry by entry, it
// is at least the true Jacobian's absolute value.
#include "proof/graph/triangle.hpp"

#include "proof/rounding.hpp"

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

/// At least M * 1.
Vector absolute_row_sums(const GraphProblem& problem, const Ranges& ranges, double safety_factor) {
  std::vector<Vector> sums(problem.size());
  sums[0] = Vector::Ones(problem.inputs());
  for (Index index = 1; index < problem.size(); ++index) {
    const GraphNode& node = problem.nodes[index];
    sums[index] = Vector::Zero(node.size());
    for (const auto& [source, step] : node.terms) {
      step.add_absolute(sums[index], sums[source]);
    }
    pass_steepest(problem, ranges, index, safety_factor * chain_error(longest_sum(node)),
                  sums[index]);
  }
  return sums.back();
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

double largest_sum(const Vector& sums) { return sums.allFinite() ? sums.maxCoeff() : kUnproved; }

}  // namespace

double triangle_bound(const GraphProblem& problem, const Ranges& ranges, LineRange lines,
                      double safety_factor) {
  if (problem.norm == Norm::l1) {
    const Vector ones = Vector::Ones(problem.outputs());
    return largest_sum(absolute_column_sums(problem, ranges, ones, safety_factor)
                           .segment(lines.first, lines.size()));
  }
  const Vector rows = absolute_row_sums(problem, ranges, safety_factor);
  if (problem.norm == Norm::linf) {
    return largest_sum(rows.segment(lines.first, lines.size()));
  }
  // The squared norm of M is at most the largest row sum of M'M.
  const double top = largest_sum(rows);
  const Vector weights = (rows / top).array() + kUnderflow;
  const double columns = largest_sum(absolute_column_sums(problem, ranges, weights, safety_factor));
  return std::sqrt(top) * std::sqrt(columns) * (1 + safety_factor * chain_error(4));
}

}  // namespace kinkbound::proof
