#include "proof/couplings/affine_distance.hpp"

#include "proof/arithmetic/definite.hpp"

namespace kinkbound::proof {

AffineDistance::AffineDistance(const GraphProblem& problem, Index node, double safety_factor)
    : safety_factor_(safety_factor) {
  constexpr Index kMostEntries = Index{1} << 24;
  const Index columns = problem.inputs() + 1;
  std::vector<Matrix> maps(node + 1);
  std::vector<Vector> errors(node + 1);
  if (columns > problem.nodes[node].size() || columns * columns > kMostEntries) {
    return;
  }
  maps[0].setIdentity(problem.inputs(), columns);
  errors[0].setZero(problem.inputs());
  for (Index index = 1; index <= node; ++index) {
    const GraphNode& step = problem.nodes[index];
    const auto is_affine = [&](const GraphTerm& term) { return maps[term.source].size() > 0; };
    if ((index < node && step.has_units()) || step.size() * columns > kMostEntries ||
        !std::ranges::all_of(step.terms, is_affine)) {
      continue;
    }
    const double share = safety_factor * chain_error(longest_sum(step) + columns);
    maps[index].setZero(step.size(), columns);
    maps[index].rightCols(1) = step.bias;
    errors[index] = share * step.bias.cwiseAbs();
    for (const auto& [source, weights] : step.terms) {
      weights.apply<double>(maps[index], maps[source], true);
      weights.add_absolute(errors[index],
                           errors[source] + share * maps[source].cwiseAbs().rowwise().sum());
    }
    errors[index] = errors[index].array() * (1 + share) + kUnderflow;
  }
  map_ = std::move(maps[node]);
  errors_ = std::move(errors[node]);
}

// With v = (x, 1), |M v| >= d for all x if M'M - d^2 e e' is positive definite, for the last unit
// vector e. The last pivot of M'M is the greatest such d.
double AffineDistance::of_run(Index first, Index size) const {
  const Index columns = map_.cols();
  if (map_.size() == 0 || size < columns) {
    return 0;
  }
  const Matrix rows = map_.middleRows(first, size);
  Matrix gram = Matrix::Zero(columns, columns);
  add_gram(gram, transposed(rows));
  Matrix factor = gram;
  if (!cholesky(factor)) {
    return 0;
  }
  const double distance = factor(columns - 1, columns - 1) * (1 - 1e-6);
  const double norm = norm_above(rows.data(), rows.size());
  const double error = 2 * norm * norm_above(&errors_[first], size) +
                       chain_error(size + 4) * norm * norm + kUnderflow;
  gram(columns - 1, columns - 1) -= distance * distance;
  return proves_definite(gram, above(error * (1 + chain_error(0))), safety_factor_) ? distance : 0;
}

}  // namespace kinkbound::proof
