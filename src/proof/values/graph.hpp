// The graph whose outputs are bounded: one network, or the difference of two.
//
// Goal 2i is the greatest value of output i, and goal 2i + 1 that of its negative. Trees bound the
// *raw* outputs, which come before any last steps that only rise, entry by entry.
#pragma once

#include "proof/graph/problem.hpp"
#include "proof/rows/outputs.hpp"

namespace kinkbound::proof {

/// Gives each unit of a node of the first network a partner in a node of the second, or -1. Any
/// choice is sound, and partners that are nearly equal make the bounds tight.
struct NodePairing {
  Index first;
  Index second;
  std::vector<Index> partners;
};

/// Two partners, the unit whose pre-activation is the difference of their values, and the unit of
/// the paired nodes that has the difference of their pre-activations.
struct UnitPair {
  Index first;
  Index second;
  Index probe;
  Index delta;
};

class ValueGraph {
 public:
  /// A round region needs a first node that places it.
  ValueGraph(const Graph& graph, bool round);
  /// The question's outputs of first - second. Unless there is one of them or the norm is the
  /// inf-norm, this has one output, which is their norm. Throws CertificateRejected for a pairing
  /// that does not fit.
  ValueGraph(const Graph& first, const Graph& second, const Question& checked,
             std::span<const NodePairing> pairing, bool round);

  /// For a stored proof, which names its own.
  void find_ranges_by(RangeMethod method) { joint_.range_method = method; }

  /// The raw outputs are the units of the last node.
  [[nodiscard]] const GraphProblem& joint() const { return joint_; }
  /// The same nodes, and then the first network again in terms of the pairs' differences. Its last
  /// nodes are twins of those of `joint` from `first_twinned` on. Empty if there are no pairs.
  [[nodiscard]] const std::vector<GraphNode>& paired_nodes() const { return paired_nodes_; }
  [[nodiscard]] Index first_twinned() const { return first_twinned_; }
  /// By rising probe, and so by rising delta.
  [[nodiscard]] const std::vector<UnitPair>& pairs() const { return pairs_; }
  /// Whether a network has couplings or elementary functions. Then only inputs are split.
  [[nodiscard]] bool is_general() const { return general_; }
  /// Whether a smooth unit of a network comes before the raw outputs.
  [[nodiscard]] bool is_curved() const { return curved_; }
  /// The norm that the one output is, unless this is the inf-norm.
  [[nodiscard]] Norm norm() const { return norm_; }
  /// Then only goal 0 matters.
  [[nodiscard]] bool is_norm() const { return norm_ != Norm::linf; }
  [[nodiscard]] bool is_difference() const { return first_twinned_ > 0; }
  /// The networks' own outputs, or their differences.
  [[nodiscard]] const Graph& judged() const { return judged_; }

  [[nodiscard]] Index goals() const { return 2 * joint_.outputs(); }
  [[nodiscard]] Index unit_of(Index goal) const {
    return joint_.first_unit[joint_.size() - 1] + goal / 2;
  }
  [[nodiscard]] static double sign_of(Index goal) { return goal % 2 == 0 ? 1 : -1; }
  /// At least the goal, wherever its raw value is at most `raw`.
  [[nodiscard]] double finished(Index goal, double raw) const;
  /// At most the goal's value at the point of this row of `judged`'s outputs.
  [[nodiscard]] double attained(Index goal, const Outputs& outputs, Index row) const;

 private:
  Graph judged_;
  /// The first has only its activations. Each of the rest has one positive factor for each entry.
  std::vector<GraphNode> head_;
  /// If not the inf-norm, the output is this norm. The raw output of the 2-norm is its square.
  Norm norm_ = Norm::linf;
  bool general_;
  bool curved_ = false;
  GraphProblem joint_;
  std::vector<GraphNode> paired_nodes_;
  Index first_twinned_ = 0;
  std::vector<UnitPair> pairs_;
};

/// Output `plus` less output `minus`. A negative number stands for 0.
struct OutputGap {
  Index plus;
  Index minus;
};
/// The step from all outputs to these, times `sign`.
LinearOperator gaps_step(std::span<const OutputGap> gaps, Index outputs, double sign = 1);
/// A graph that has these as its outputs.
Graph gaps_graph(const Graph& graph, std::span<const OutputGap> gaps);
/// The question's one output, its margin, or all outputs.
std::vector<OutputGap> chosen_gaps(const Question& question, Index outputs);

/// The graph's own nodes, with units that change nothing in the last, so that it has ranges.
GraphProblem problem_with_ranged_outputs(const Graph& graph);

}  // namespace kinkbound::proof
