// Finds the numbers of a claim about a general graph: radii by the iterations, and directions by
// Frank-Wolfe steps.
#pragma once

#include "certify/graph/low_rank.hpp"
#include "proof/couplings/bound.hpp"

namespace kinkbound {

class TangentAdvisor : public proof::GeneralAdvisor {
 public:
  TangentAdvisor(const proof::GraphProblem& problem, std::function<bool()> stop)
      : problem_(problem), stop_(std::move(stop)) {}

  struct Goal {
    /// How near to the relaxation's optimum a bound should be.
    double tolerance;
    /// A bound under this needs no more work, and one over `useless` is not worth its proof.
    double enough = 0;
    double useless = proof::kUnproved;
  };
  void aim_at(const Goal& goal) { goal_ = goal; }

  void solve_ball(proof::TangentTask& task) override;
  void solve_jacobian(proof::TangentTask& task) override;
  Vector direction(const Vector& start, const proof::CouplingAdvice::Support& support) override;

  /// What the iterations on the last Jacobian found.
  struct Findings {
    /// About the least bound that could be proved. Infinite if a slope has none.
    double value = proof::kUnproved;
    /// The graph's own unit that has the largest share of it, if any, and that share of what all
    /// units have.
    Index unit = -1;
    double share = 0;
    FloatMatrix outputs{};
    /// The multiplications of one pass and one proof.
    double work = 0;
  };
  [[nodiscard]] const Findings& findings() const { return findings_; }

 private:
  struct Solution {
    proof::Forms forms;
    const proof::TangentGraph* graph;
    std::unique_ptr<LowRankSolver> low_rank;
    Iterate point;
    double value = 0;
  };

  std::optional<Solution> best_forms(proof::TangentTask& task, const Goal& goal);
  void settle(Solution& solution, proof::SliceRange slices, const Goal& goal, double gain);
  void prove(proof::TangentTask& task, Solution& solution, const Goal& goal);
  bool prove_by_test(proof::TangentTask& task, Solution& solution, const Goal& goal);
  void note_findings(const Solution& solution);

  const proof::GraphProblem& problem_;
  std::function<bool()> stop_;
  Goal goal_{1e-3};
  Findings findings_;
  Random random_{0};
};

}  // namespace kinkbound
