// A graph and a question about it, as proofs and solvers use them.
#pragma once

#include <functional>

#include "kinkbound/question.hpp"
#include "model/graph.hpp"

namespace kinkbound::proof {

struct GraphProblem {
  /// `checked` must have come from `checked_question`.
  GraphProblem(const Graph& graph, const Question& checked);

  /// The graph's nodes, after one that fills in the inputs that the domain fixes, and before one
  /// that picks the question's outputs, where these are needed. Both are exact.
  std::vector<GraphNode> nodes;
  /// Over the free inputs. The sphere is replaced by the ball inside it.
  Domain domain;
  Norm norm;
  std::vector<Index> last_reader;
  /// Units are numbered from 0 in the order of their nodes. One entry a node, and then the total.
  std::vector<Index> first_unit;
  /// The same for the entries of all nodes.
  std::vector<Index> first_value;
  /// Whether every activation has a(c z) = c a(z) for c > 0, as ReLU has.
  bool homogeneous = true;
  bool has_smooth_units = false;
  /// Once it returns true, long proofs give up.
  std::function<bool()> stop = [] { return false; };

  [[nodiscard]] Index size() const { return std::ssize(nodes); }
  [[nodiscard]] Index inputs() const { return nodes.front().size(); }
  [[nodiscard]] Index outputs() const { return nodes.back().size(); }
  [[nodiscard]] Index units() const { return first_unit.back(); }
  [[nodiscard]] Index node_of(Index unit) const;
  [[nodiscard]] const Activation& activation_of(Index unit) const;
  /// The Jacobian's norm is the largest over its lines: rows in the inf-norm, and columns in the
  /// 1-norm. In the 2-norm it counts as one line.
  [[nodiscard]] Index lines() const;
};

/// The lines of the Jacobian from `first` up to `last`, which is left out.
struct LineRange {
  Index first;
  Index last;

  [[nodiscard]] Index size() const { return last - first; }
};

bool is_homogeneous(const Activation& activation);
/// How many roundings the longest sum in a node's pre-activation has.
Index longest_sum(const GraphNode& node);

}  // namespace kinkbound::proof
