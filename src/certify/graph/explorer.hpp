// Branch and bound on a graph: on the Jacobian's lines, on the input box, and on units.
#pragma once

#include <deque>

#include "certify/graph/sweeps.hpp"
#include "certify/graph/walls.hpp"
#include "certify/incumbent.hpp"
#include "certify/method.hpp"
#include "proof/graph/checker.hpp"

namespace kinkbound {

class GraphExplorer : public NodeSolver {
 public:
  GraphExplorer(proof::GraphCursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

  void expand(const OpenNode& open, const Assignment& assignment, Expansion& expansion) override;
  [[nodiscard]] std::int64_t tree_bytes() const override { return cursor_.bytes(); }

 private:
  void visit(size_t level, double inherited);
  /// None if the node needs no split.
  std::optional<proof::Split> solve(size_t level, int& implied, double inherited);
  bool prove_by_sweeps(size_t level);
  bool prove_empty(std::span<const proof::Multiplier> multipliers);
  void rank_splits();
  Cell::Verdict test_cell();
  int fix_implied_sides();
  [[nodiscard]] std::optional<proof::Split> choose_split() const;
  [[nodiscard]] std::optional<proof::Split> profitable_box_split() const;
  [[nodiscard]] std::optional<proof::Split> split_for_taylor() const;
  [[nodiscard]] Vector box_center() const;
  void give_up(double inherited);
  void leave_open(size_t level, double inherited);
  [[nodiscard]] double target() const { return std::max(assignment_.settled, incumbent_.target()); }
  [[nodiscard]] double threshold() const { return std::max(assignment_.threshold, target()); }

  proof::GraphCursor& cursor_;
  const proof::GraphProblem& problem_;
  const proof::GraphRegion& region_;
  Incumbent& incumbent_;
  std::function<bool()> stop_;
  std::unique_ptr<Sweeps> sweeps_;
  proof::BackSubstitution substitution_;
  double scale_;
  Cell cell_;
  Walls walls_;
  bool has_taylor_;
  bool all_smooth_;
  /// How much the first units move with each input.
  Vector sensitivities_;
  /// The sweeps' last value, and their solution at each level of the recursion.
  double value_ = 0;
  std::deque<SweepPoint> points_;
  /// Cuts through the unstable units that matter most, by falling score.
  std::vector<proof::Split> splits_;
  std::vector<double> scores_;
  double total_score_ = 0;
  /// Points that the present cell is known to hold.
  std::vector<Vector> inner_points_;
  proof::Claim claim_;

  const OpenNode* open_ = nullptr;
  Assignment assignment_;
  Expansion* expansion_ = nullptr;
};

}  // namespace kinkbound
