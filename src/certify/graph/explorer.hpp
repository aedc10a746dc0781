// Branch and bound on a graph: on the Jacobian's slices, on the input box, and on units.
//
// Slices come first: with many outputs in the inf-norm one ellipsoid bounds them all, and only the
// steep ones get their own. A box of few inputs is halved while many units matter alike. Otherwise
// the cut goes through the unit with the largest h |G| |U| in the iterations, above all if only
// stable units feed it, since its cut is then a true half-space.
//
// The lines of piecewise-linear units are not tuned: on a box around an image, that makes only 1%
// of the unstable units stable.
#pragma once

#include <deque>

#include "certify/dive.hpp"
#include "certify/graph/box_splitter.hpp"
#include "certify/graph/cell_tester.hpp"
#include "certify/graph/halving_advisor.hpp"
#include "certify/graph/low_rank.hpp"
#include "certify/probe_record.hpp"
#include "proof/graph/checker.hpp"

namespace kinkbound {

class GraphExplorer : public Dive<proof::GraphCursor> {
 public:
  GraphExplorer(proof::GraphCursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

 private:
  void dive() override;
  void visit(size_t level, double inherited);
  /// What a look at a node leads to: a split, sides that were fixed, or neither if it is over.
  struct Outcome {
    std::optional<proof::Split> split{};
    int fixed = 0;
    bool stalled = false;
  };

  /// None if the node needs no split.
  std::optional<proof::Split> solve(size_t level, int& implied, double inherited);
  Outcome examine_smooth_box(double inherited);
  Outcome examine_cell(size_t level, double inherited);
  /// None if halving in lanes is of no use here.
  std::optional<Outcome> try_halving(double inherited);
  bool prove_by_taylor();
  bool prove_by_iterations(size_t level);
  bool prove_without_iterating();
  void rank_splits();
  void offer_rounded_solution();
  [[nodiscard]] std::optional<proof::Split> choose_split() const;
  [[nodiscard]] std::optional<proof::Split> profitable_box_split() const;
  void give_up(size_t level, double inherited);
  void leave_open(size_t level, double inherited);

  const proof::GraphProblem& problem_;
  const proof::GraphRegion& region_;
  std::unique_ptr<LowRankSolver> low_rank_;
  double scale_;
  CellTester tester_;
  HalvingAdvisor halving_;
  /// Only for a graph that it suits.
  std::optional<BoxSplitter> box_splitter_;
  /// For each depth of its tree: how often the iterations did what a Taylor bound could not.
  std::vector<ProbeRecord> iteration_records_;
  /// This solver's nodes so far, and the count at which it next rounds a solution to a cell.
  double nodes_ = 0;
  double next_rounding_ = 0;
  /// The iterations' last value, and their solution at each level of the recursion.
  double value_ = 0;
  std::deque<Iterate> points_;
  /// Cuts through the unstable units that matter most, by falling score.
  std::vector<proof::Split> splits_;
  std::vector<double> scores_;
  double total_score_ = 0;
  proof::Claim claim_;
};

}  // namespace kinkbound
