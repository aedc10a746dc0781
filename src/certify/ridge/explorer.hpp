// Branch and bound on the ridges and the input box of a two-layer network.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "certify/dive.hpp"
#include "certify/probe_record.hpp"
#include "certify/ridge/cell.hpp"
#include "certify/ridge/relaxation.hpp"
#include "proof/ridge/checker.hpp"

namespace kinkbound {

class Explorer : public Dive<proof::RidgeCursor> {
 public:
  Explorer(proof::RidgeCursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

 private:
  struct Candidate {
    float score;
    proof::Split split;
    int favoured_side;
    bool seen_on_both_sides;
  };

  void dive() override;
  void visit(size_t level);
  void visit_side(const proof::Split& split, size_t level);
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
  [[nodiscard]] bool on_cone() const { return cursor_.task().goal == proof::Goal::cone; }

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
};

}  // namespace kinkbound
