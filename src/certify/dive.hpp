// What every solver of nodes does around its own bounds and its choice of splits.
#pragma once

#include "certify/incumbent.hpp"
#include "certify/method.hpp"

namespace kinkbound {

/// Depth-first branch and bound under one open node.
template <typename Cursor>
class Dive : public NodeSolver {
 public:
  Dive(Cursor& cursor, Incumbent& incumbent, std::function<bool()> stop)
      : cursor_(cursor), incumbent_(incumbent), stop_(std::move(stop)) {}

  void expand(const OpenNode& open, const Assignment& assignment, Expansion& expansion) final {
    open_ = &open;
    assignment_ = assignment;
    assignment_.most_nodes += expansion.nodes;
    expansion_ = &expansion;
    place_ = open.place;
    cursor_.seek(open.tree, open.node);
    dive();
  }
  [[nodiscard]] std::int64_t tree_bytes() const final { return cursor_.bytes(); }

 protected:
  /// The cursor is at `*open_`.
  virtual void dive() = 0;

  /// Leaves at most this are finished.
  [[nodiscard]] double target() const { return std::max(assignment_.settled, incumbent_.target()); }
  /// Leaves at most this are not split in this dive.
  [[nodiscard]] double threshold() const { return std::max(assignment_.threshold, target()); }
  [[nodiscard]] bool has_nodes_left() const { return expansion_->nodes < assignment_.most_nodes; }
  [[nodiscard]] bool can_split() const { return cursor_.depth() + 1 < proof::kDeepestSplit; }

  /// Calls visit() with the cursor on each side.
  template <typename Visit>
  // NOLINTNEXTLINE(misc-no-recursion)
  void branch(const proof::Split& split, const Visit& visit, int first_side = 0) {
    cursor_.split(split);
    const std::uint64_t place = place_;
    const std::uint64_t step = (place & -place) / 2;
    for (const int turn : {0, 1}) {
      place_ = turn == 0 ? place - step : place + step;
      cursor_.descend(turn ^ first_side);
      visit();
      ascend();
    }
  }
  void ascend(int levels = 1) {
    for (; levels > 0; --levels) {
      cursor_.ascend(assignment_.settled);
    }
  }

  /// Hands the leaf back with the warm start of `*open_`, and returns it, unless it is finished.
  OpenNode* hand_back(double inherited) {
    const double bound = std::min(cursor_.bound(), inherited);
    if (!(bound > target())) {
      return nullptr;
    }
    return &expansion_->open.emplace_back(OpenNode{
        bound, cursor_.node(), open_->tree, open_->warm_start, 0, open_->start_depth, place_});
  }
  /// No split can improve the leaf.
  void stall(double inherited) {
    expansion_->stalled = std::max(expansion_->stalled, std::min(cursor_.bound(), inherited));
  }

  Cursor& cursor_;
  Incumbent& incumbent_;
  std::function<bool()> stop_;
  const OpenNode* open_ = nullptr;
  Expansion* expansion_ = nullptr;

 private:
  Assignment assignment_;
  std::uint64_t place_ = 0;
};

}  // namespace kinkbound
