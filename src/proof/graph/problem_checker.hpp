#pragma once

#include <atomic>
#include <chrono>

#include "proof/graph/problem.hpp"
#include "proof/tree/checker.hpp"

namespace kinkbound::proof {

/// The least bound among the claims that have passed by a randomised test, on any thread.
class LeastRandomised {
 public:
  void lower_to(double bound) {
    for (double least = least_; bound < least && !least_.compare_exchange_weak(least, bound);) {
    }
  }
  [[nodiscard]] double bound() const { return least_; }

 private:
  std::atomic<double> least_ = kUnproved;
};

/// What the checkers of a GraphProblem share: its witnesses, and one tree.
class ProblemChecker : public Checker {
 public:
  /// Throws InputError for a bad question.
  ProblemChecker(const Graph& graph, const Question& question, bool keep_claims);

  [[nodiscard]] const GraphProblem& problem() const { return problem_; }

 protected:
  /// As certificates of format 2 expect.
  void substitute_at_any_depth() { problem_.most_substituted_nodes = kUnproved; }
  /// Before any cursor is made.
  GraphProblem& changeable_problem() { return problem_; }
  [[nodiscard]] LeastRandomised* least_randomised() const { return &least_randomised_; }

 private:
  [[nodiscard]] bool has_randomised_claim(double bound) const override {
    return least_randomised_.bound() <= bound;
  }
  [[nodiscard]] virtual ProofMethod method() const = 0;
  [[nodiscard]] double slope_between(const Witness& witness) const override;
  [[nodiscard]] std::vector<size_t> best_trees(const std::vector<double>& bounds) const override;
  void describe(const std::vector<size_t>& trees, CertificateHeader& header) const override;

  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  Graph graph_;
  GraphProblem problem_;
  mutable LeastRandomised least_randomised_;
};

}  // namespace kinkbound::proof
