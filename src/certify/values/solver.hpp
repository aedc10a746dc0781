// Solvers of a folded goal. A copy of one goes on from where it was, on any smaller part.
#pragma once

#include "certify/values/relaxation.hpp"

namespace kinkbound {

class RelaxedSolver {
 public:
  RelaxedSolver() = default;
  RelaxedSolver(const RelaxedSolver&) = default;
  RelaxedSolver& operator=(const RelaxedSolver&) = delete;
  virtual ~RelaxedSolver() = default;

  [[nodiscard]] virtual std::unique_ptr<RelaxedSolver> copy() const = 0;
  /// On the checker's present part. It may end once its bound is under `cutoff`.
  virtual void solve(proof::ValueChecker& checker, double cutoff, RelaxedSolution& solution) = 0;
};

/// The dual simplex method, which is exact on the part's box. Each step takes time with the square
/// of the variables. Both arguments must outlive it and its copies.
std::unique_ptr<RelaxedSolver> dual_simplex(const proof::ValueProblem& problem,
                                            const FoldedGoal& folded);
/// Gradient descent on the multipliers, for round regions and many variables. It ignores pairs.
std::unique_ptr<RelaxedSolver> multiplier_descent(const proof::ValueProblem& problem,
                                                  const FoldedGoal& folded);

}  // namespace kinkbound
