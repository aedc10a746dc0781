#include "proof/graph/input_set.hpp"

namespace kinkbound::proof {

// Hoelder's inequality, for each step from the input.
BallShape::BallShape(const GraphProblem& problem, Norm ball_norm, Vector input_scale)
    : norm(ball_norm),
      scale(std::move(input_scale)),
      reach(Vector::Zero(problem.first_value.back())) {
  for (Index index = 1; index < problem.size(); ++index) {
    for (const auto& [source, step] : problem.nodes[index].terms) {
      for (Index row = 0; row < step.rows() && source == 0; ++row) {
        double square = kUnderflow;
        double largest = kUnderflow;
        step.for_each_in_row(row, [&](Index column, double weight) {
          const double scaled = std::abs(weight) * scale[column];
          square += scaled * scaled;
          largest = larger(largest, scaled);
        });
        double& sum = reach[problem.first_value[index] + row];
        sum = above(sum + (norm == Norm::l2 ? std::sqrt(square) : largest) *
                              (1 + chain_error(step.longest_row())));
      }
    }
  }
}

}  // namespace kinkbound::proof
