// Bounds all goals of a value graph on one region: by back-substitution, then by ellipsoids on
// secant slopes, and then by branching. Each goal has a tree that cuts at units and bounds by
// lines, and one that halves the box and bounds by squares. They take turns, and the better bound
// counts.
//
// Trees grow in rounds. Each round lowers a threshold, and splits every part whose bound is above
// it, depth first. So parts inherit their ranges and their solver, and a bound is ready at any
// time.
#pragma once

#include <deque>

#include "certify/values/explorer.hpp"
#include "kinkbound/certify.hpp"
#include "proof/certificate/certificate.hpp"

namespace kinkbound {

class ValueSearch {
 public:
  struct Effort {
    /// For each goal.
    Index nodes = 0;
    /// How many hidden units may be narrowed, and until when.
    Index narrowings = 0;
    std::function<bool()> narrowing_is_over = [] { return false; };
    /// If set, a bound that does not settle a goal is of no use, so there is only one round.
    bool all_or_nothing = false;
    /// If set, nothing follows this effort, and time matters more than the last share of a bound.
    bool quick = false;
    /// If set, goals that stay open get long climbs from new points.
    bool climbs = false;
    /// If set, each goal also gets a tree by squares.
    bool squares = false;
  };
  /// The effort of one of many regions, which grows about eightfold with each level from 1.
  static Effort effort_at(int level);

  /// `graph` must outlive it. `cancelled` cuts even the first bounds short.
  ValueSearch(const proof::ValueGraph& graph, proof::ValueRegion region, ValueTarget target,
              bool keep_claims, const std::function<bool()>& cancelled,
              double safety_factor = proof::kSafetyFactorWhenFinding);

  /// Proves the first bounds, and climbs for each of `wanted`: from the region's middle if asked,
  /// and from random points unless the goal needs no bound.
  void begin(std::span<const Index> wanted, bool from_middle, Index random_starts, Random random);
  /// Works on the goals that are not settled, on the thread budget. Call it once, after `begin`.
  /// `stop` may be called by any thread. Status::quick means that the effort is spent.
  Status narrow(const Effort& effort, const std::function<bool()>& stop);

  [[nodiscard]] bool is_settled(Index goal) const;
  /// Proved.
  [[nodiscard]] double upper(Index goal) const;
  /// An estimate of the goal's value at `input`, which is proved to lie in the region.
  [[nodiscard]] double found(Index goal) const;
  [[nodiscard]] Vector input(Index goal) const;
  [[nodiscard]] const proof::ValueRegion& region() const { return problem_.region(); }
  [[nodiscard]] Index nodes() const;

  /// Appends the narrowings, and each goal's raw bound and tree. Claims must have been kept.
  void write(std::string& bytes) const;
  /// In place of `begin` and `narrow`: checks what `write` wrote, and takes its bounds. A leaf that
  /// falls short, as it may where ranges are found otherwise, is searched a little further. Throws
  /// CertificateRejected and Interrupted.
  void replay(proof::CertificateReader& reader, const std::function<bool()>& stop);

 private:
  /// The most nodes of a tree by lines, and of one by squares.
  using Budgets = std::array<Index, 2>;
  /// Tree 2g is goal g's by lines, and tree 2g + 1 its tree by squares.
  struct Tree {
    proof::Node root;
    double bound = HUGE_VAL;
    std::vector<proof::Node*> open;
    Index nodes = 0;
    /// The share of the gap that the next round leaves.
    double kept_share = 0.8;
    /// Of the last round, which may have been cut short.
    double threshold = HUGE_VAL;
    Index nodes_before = 0;
    bool unfinished = false;
  };

  [[nodiscard]] Index goals() const { return problem_.graph().goals(); }
  [[nodiscard]] Index best_tree(Index goal) const;
  [[nodiscard]] double bound(Index goal) const { return trees_[best_tree(goal)].bound; }
  /// In the time of a node by lines.
  [[nodiscard]] Index node_cost(Index tree) const;
  [[nodiscard]] bool is_open(Index tree, const Budgets& budgets) const;
  /// Of the open trees, the one whose turn it is, or -1.
  [[nodiscard]] Index next_tree(const Budgets& budgets) const;
  [[nodiscard]] double next_threshold(Index tree, bool all_or_nothing);
  [[nodiscard]] bool squares_pay() const;
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] Status ending(bool stopped) const;
  void prove_roots();
  /// From the middle for each of the first `central` goals, and from a random point for the rest.
  void climb(std::span<const Index> goals, Index central, int steps,
             const std::function<bool()>& stop);
  void climb_further(const std::function<bool()>& stop);
  void narrow_by_secants(const Effort& effort, const std::function<bool()>& stop);
  [[nodiscard]] Index unstable_units() const;
  [[nodiscard]] bool branching_pays() const;
  void run_round(Index index, bool by_squares, double threshold, Index most_nodes,
                 const std::function<bool()>& stop);
  Index replay_tree(proof::CertificateReader& reader, Index goal, double stated,
                    const std::function<bool()>& stop, bool& by_squares);

  proof::ValueProblem problem_;
  ValueIncumbents incumbents_;
  bool keep_claims_;
  Random random_{0};
  Index head_start_ = 0;
  std::vector<Tree> trees_;
  std::deque<ValueExplorer> explorers_;
};

}  // namespace kinkbound
