// A graph and a question about it, as proofs and solvers use them.
#pragma once

#include <functional>

#include "model/graph.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/graph/range_method.hpp"
#include "proof/graph/slices.hpp"

namespace kinkbound::proof {

struct GraphProblem {
  /// `checked` must have come from `checked_question`.
  GraphProblem(const Graph& graph, const Question& checked);
  /// Other nodes between the inputs and the outputs of `whole`.
  GraphProblem(std::vector<GraphNode> other_nodes, const GraphProblem& whole);

  /// The graph's nodes, after one that fills in the inputs that the domain fixes, and before
  /// those that pick and scale the question's outputs, where these are needed. Only the scaling is
  /// rounded, and upwards.
  std::vector<GraphNode> nodes;
  /// Over the free inputs. The sphere is replaced by the ball inside it.
  Domain domain;
  JacobianSlices slices;
  std::vector<Index> last_reader;
  /// Units are numbered from 0 in the order of their nodes. One entry a node, and then the total.
  std::vector<Index> first_unit;
  /// The same for the entries of all nodes.
  std::vector<Index> first_value;
  /// More roundings than any one sum has, on the way forward or back.
  Index longest_chain = 0;
  /// More than underflow in the coefficients of all values can add to a sum of them, for each 1
  /// in the size of their pre-activations. A steep activation makes a value far larger than that.
  double underflow = kUnderflow;
  /// Whether every activation has a(c z) = c a(z) for c > 0, as ReLU has.
  bool homogeneous = true;
  bool has_smooth_units = false;
  bool has_kinked_units = false;
  /// Whether it has a coupling or an elementary function. Only its tangent graphs have bounds.
  bool general = false;
  /// Tangent graphs only: runs of units that deviate together, by |e| <= h |u| in the 2-norm. Each
  /// lies in one node, and all its units have the same slopes and need the same radius. Rising.
  struct Tie {
    Index first;
    Index size;
  };
  std::vector<Tie> ties;
  /// Back-substitution takes time with the square of the depth. On one region it stops once it has
  /// passed through this many nodes, which is enough for 180 layers.
  double most_substituted_nodes = 0x1p14;
  RangeMethod range_method = kNewestRangeMethod;
  /// Once it returns true, long proofs give up.
  std::function<bool()> stop = [] { return false; };

  [[nodiscard]] Index size() const { return std::ssize(nodes); }
  [[nodiscard]] Index inputs() const { return nodes.front().size(); }
  [[nodiscard]] Index outputs() const { return nodes.back().size(); }
  [[nodiscard]] Index units() const { return first_unit.back(); }
  [[nodiscard]] Index node_of(Index unit) const;
  [[nodiscard]] Index node_of_value(Index value) const;
  [[nodiscard]] const Activation& activation_of(Index unit) const;

 private:
  void note_general_node();
  void note_unit(const Activation& activation);
  void number_entries();
};

/// At least the size of any slope of a node that is not coupled. May be infinite.
double steepest_slope(const GraphNode& node);
bool is_homogeneous(const Activation& activation);
/// How many roundings the longest sum in a node's pre-activation has.
Index longest_sum(const GraphNode& node);

}  // namespace kinkbound::proof
