// Branch and bound on the ridges and the input box of a two-layer network.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "certify/incumbent.hpp"
#include "certify/method.hpp"
#include "certify/probe_record.hpp"
#include "certify/ridge/cell.hpp"
#include "certify/ridge/relaxation.hpp"
#include "proof/ridge/checker.hpp"

namespace kinkbound {

class Explorer : public NodeSolver {
 public:
  Explorer(proof::RidgeCursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

  void expand(const OpenNode& open, const Assignment& assignment, Expansion& expansion) override;
  [[nodiscard]] std::int64_t tree_bytes() const override { return cursor_.bytes(); }

 private:
  struct Candidate {
    float score;
    proof::Split split;
    int favoured_side;
    bool seen_on_both_sides;
  };

  void visit(size_t level);
  void branch(const proof::Split& split, size_t level);
  bool is_empty(Cell::Verdict verdict);
  bool prove_by_relaxation(size_t level);
  void offer_point();
  bool prove_single_cell();
  void rank_candidates();
  int fix_implied_sides();
  [[nodiscard]] std::optional<proof::Split> choose_split() const;
  void give_up();
  [[nodiscard]] bool worth_own_start(size_t level) const;
  void leave_open(size_t level);
  [[nodiscard]] double target() const { return std::max(settled_, incumbent_.target()); }
  [[nodiscard]] double threshold() const { return std::max(threshold_, target()); }
  [[nodiscard]] bool on_cone() const { return cursor_.task().goal == proof::Goal::cone; }

  proof::RidgeCursor& cursor_;
  Incumbent& incumbent_;
  std::function<bool()> stop_;
  RidgeCell cell_;
  Relaxation relaxation_;
  /// The relaxation's last value, and its solution at each level of the recursion.
  double value_ = 0;
  std::deque<LowRank> points_;
  std::vector<Candidate> candidates_;
  proof::Claim claim_;
  /// By depth.
  std::vector<ProbeRecord> probe_record_;
  ProbeRecord all_probes_;

  const OpenNode* open_ = nullptr;
  double threshold_ = 0;
  double settled_ = 0;
  std::int64_t most_nodes_ = 0;
  Expansion* expansion_ = nullptr;
};

}  // namespace kinkbound
