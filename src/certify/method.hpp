// What the driver needs from a way to bound: its checker, a solver of nodes and a witness search.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "certify/witness_search.hpp"
#include "proof/tree/checker.hpp"

namespace kinkbound {

class Incumbent;

/// A leaf of a tree whose bound is still above the target.
struct OpenNode {
  /// Proved, by the leaf's own claim or by an ancestor's.
  double bound;
  proof::Node* node;
  std::int32_t tree;
  /// Of a type that only the method's own solver knows.
  std::shared_ptr<const void> warm_start;
  /// What the warm start takes, unless it is shared with an ancestor.
  std::int32_t start_bytes = 0;
  /// Of the region that the warm start was solved for.
  std::int32_t start_depth = 0;
  /// Where the solver keeps it: the sides that lead here from the highest bit down, and then a 1.
  std::uint64_t place = std::uint64_t{1} << 63;

  /// Of two with one bound, the earlier in the tree goes first.
  bool operator<(const OpenNode& other) const {
    return bound < other.bound || (bound == other.bound && place > other.place);
  }
};

/// The work that a solver is given under one open node: to split until every leaf is proved to be
/// at most `threshold`, or `most_nodes` are spent.
struct Assignment {
  double threshold = 0;
  /// Leaves at most this are finished.
  double settled = 0;
  std::int64_t most_nodes = 0;
};

struct Expansion {
  /// The leaves that are not finished.
  std::vector<OpenNode> open;
  /// The largest bound of a leaf that no split can improve.
  double stalled = 0;
  std::int64_t nodes = 0;
};

/// Depth-first branch and bound under one open node, on one thread.
class NodeSolver {
 public:
  NodeSolver() = default;
  NodeSolver(const NodeSolver&) = delete;
  NodeSolver& operator=(const NodeSolver&) = delete;
  virtual ~NodeSolver() = default;

  /// Adds to `expansion`.
  virtual void expand(const OpenNode& open, const Assignment& assignment, Expansion& expansion) = 0;
  [[nodiscard]] virtual std::int64_t tree_bytes() const = 0;
};

class Method {
 public:
  Method() = default;
  Method(const Method&) = delete;
  Method& operator=(const Method&) = delete;
  virtual ~Method() = default;

  virtual proof::Checker& checker() = 0;
  /// Proves a first bound for every tree, and returns the leaves by falling bound. Once `stop()` is
  /// true it settles for the quickest bound. None if the method cannot take the problem.
  virtual std::vector<OpenNode> bound_roots(const std::function<bool()>& stop) = 0;
  /// Only after `bound_roots`, whose solution guides it.
  virtual WitnessSearch& witness_search() = 0;
  /// `stop` ends an expansion early; it is polled at every node. Not for use while other solvers
  /// are at work.
  virtual std::unique_ptr<NodeSolver> new_solver(Incumbent& incumbent,
                                                 std::function<bool()> stop) = 0;
  /// The root of a tree that competes with the others: whichever bound is less holds.
  virtual std::optional<OpenNode> rival_root() { return std::nullopt; }
  /// Whether going from leaf to leaf costs more than solving one.
  [[nodiscard]] virtual bool seeks_slowly() const { return false; }
  /// Whether the search should for now go straight for its target. That takes the fewest nodes,
  /// but lowers the upper end only once it is over.
  [[nodiscard]] virtual bool dives() const { return false; }
  /// What the nodes so far have cost, in units of `node_work`.
  [[nodiscard]] virtual double effort(std::int64_t nodes) const {
    return static_cast<double>(nodes);
  }
  virtual void count_remote_nodes(std::int64_t /*nodes*/) {}
  /// False if the roots' bounds are all that it can prove.
  [[nodiscard]] virtual bool can_branch() const { return true; }
  /// As many multiplications as take the time of one node.
  [[nodiscard]] virtual double node_work() const = 0;
  /// Sets what the result says of the network and of the method.
  virtual void describe(CertifyResult& result) const = 0;
};

}  // namespace kinkbound
