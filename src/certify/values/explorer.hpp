// One thread's depth-first search under the leaves of a goal's tree.
#pragma once

#include "certify/values/incumbents.hpp"
#include "certify/values/solver.hpp"
#include "certify/values/square_solver.hpp"
#include "proof/tree/tree.hpp"

namespace kinkbound {

/// With more inputs, a tree by squares is only its root.
constexpr Index kMostInputsForSquareTrees = 32;

class ValueExplorer : public proof::Cursor {
 public:
  /// What one round asks of a goal.
  struct Round {
    Index goal;
    /// A part whose bound is at most this is not split.
    double threshold;
    /// Whether large parts are bounded by squares and halved, and not cut at units.
    bool by_squares;
    /// Asked at each node. Once it is true, parts are left as they are.
    std::function<bool()> halt;
    /// Whether time is up, which is also asked within a node.
    std::function<bool()> stop;
  };

  ValueExplorer(const proof::ValueProblem& problem, ValueIncumbents& incumbents, bool keep_claims);

  /// Proves the bound of plain back-substitution at the cursor, and returns where it is reached.
  Vector prove_plainly();
  /// Searches under a leaf. Appends those of its new leaves that are not settled, and that could
  /// be split.
  void explore(const Round& round, proof::Node* leaf, std::vector<proof::Node*>& open);

  [[nodiscard]] GraphPass& pass() { return pass_; }
  [[nodiscard]] Index free_inputs() const { return free_inputs_; }
  [[nodiscard]] Index nodes() const { return nodes_; }
  [[nodiscard]] bool allows(const proof::Split& split) { return checker().allows(split); }

 private:
  struct Relaxed {
    std::shared_ptr<const FoldedGoal> folded;
    std::unique_ptr<RelaxedSolver> solver;
    SquareState squares{};
  };

  [[nodiscard]] proof::ValueChecker& region() {
    return static_cast<proof::ValueChecker&>(checker());
  }
  /// Returns whether `solution_` is that of the present part.
  bool bound_part(Relaxed& relaxed);
  [[nodiscard]] Index unstable_units();
  /// These two bound the present part, and return its split unless it is to stay a leaf.
  std::optional<proof::Split> work_by_lines(Relaxed& relaxed);
  std::optional<proof::Split> work_by_squares(SquareState& state);
  double prove_squares(SquareSolver& low_rank, double caution);
  void solve_root(SquareSolver& low_rank);
  void solve_part(SquareSolver& low_rank, int count);
  void visit(Relaxed relaxed);
  [[nodiscard]] double threshold() const;
  [[nodiscard]] bool should_halve(Index unstable) const;
  [[nodiscard]] bool cuts_square_in_vain(const proof::Split& split) const;
  void relax(Relaxed& relaxed, Index unstable);
  void offer(const Vector& point);
  void prove_solution(const FoldedGoal& folded);
  [[nodiscard]] std::optional<proof::Split> halving();
  [[nodiscard]] std::optional<proof::Split> halving(const Vector& costs);
  [[nodiscard]] std::optional<proof::Split> unit_split(const FoldedGoal& folded);

  const proof::ValueProblem& problem_;
  ValueIncumbents& incumbents_;
  GraphPass pass_;
  /// How much each input can move the units.
  Vector influence_;
  Index free_inputs_ = 0;
  /// Cuts from this unit on narrow no other range.
  Index first_last_unit_ = 0;
  const Round* round_ = nullptr;
  std::vector<proof::Node*>* open_ = nullptr;
  /// Leaves under this bound were never listed as open.
  double settled_ = 0;
  RelaxedSolution solution_;
  /// Where the last iterations for this goal ended.
  std::pair<Index, SquareState> last_squares_;
  Random random_{0};
  proof::Claim claim_;
  Index nodes_ = 0;
};

}  // namespace kinkbound
