// Depth-first branch and bound under one open node, on one thread.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "certify/cell.hpp"
#include "certify/incumbent.hpp"
#include "certify/relaxation.hpp"
#include "proof/tree.hpp"

namespace kinkbound {

/// A leaf of a tree whose bound is still above the target.
struct OpenNode {
  /// Proved, by the leaf's own claim or by an ancestor's.
  double bound;
  proof::Node* node;
  const proof::Task* task;
  std::shared_ptr<const LowRank> warm_start;
  bool owns_start = false;
  /// Of the region that the warm start was solved for.
  std::int32_t start_depth = 0;

  bool operator<(const OpenNode& other) const { return bound < other.bound; }
};

struct Expansion {
  std::vector<OpenNode> open;
  /// The largest bound of a leaf that no split can improve.
  double stalled = 0;
  std::int64_t nodes = 0;
};

class Explorer {
 public:
  /// `stop` ends an expansion early; it is polled at every node.
  Explorer(proof::Cursor& cursor, Incumbent& incumbent, std::function<bool()> stop);

  /// Splits until every leaf under `open` is proved to be at most `threshold`, or `most_nodes` are
  /// spent. Leaves at most `settled` are finished, and the others are added to `expansion`.
  void expand(const OpenNode& open, double threshold, double settled, std::int64_t most_nodes,
              Expansion& expansion);

  [[nodiscard]] std::int64_t tree_bytes() const { return cursor_.bytes(); }

 private:
  struct Candidate {
    float score;
    proof::Split split;
    int favoured_side;
    bool seen_on_both_sides;
  };

  /// How often probes have ruled a side out.
  class ProbeRecord {
   public:
    void note(bool hit) {
      credit_ = std::min(std::max(credit_, 0.0) + (hit ? kProbesPerHit : -1), kMostCredit);
    }
    [[nodiscard]] bool pays() const { return credit_ > kFirstCredit; }
    /// Each refusal earns a little credit, so that a poor start is not final.
    bool worth_trying() { return credit_ > 0 || (credit_ += 0.1) > 0; }

   private:
    static constexpr double kProbesPerHit = 20;
    static constexpr double kFirstCredit = 20;
    static constexpr double kMostCredit = 1000;
    double credit_ = kFirstCredit;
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

  proof::Cursor& cursor_;
  Incumbent& incumbent_;
  std::function<bool()> stop_;
  Cell cell_;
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
