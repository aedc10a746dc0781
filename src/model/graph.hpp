// The inside of a Graph.
#pragma once

#include <optional>

#include "kinkbound/graph.hpp"
#include "model/linear_operator.hpp"
#include "model/rules/node_rule.hpp"

namespace kinkbound {

constexpr Index kMostGraphDepth = 10000;
constexpr Index kMostGraphNodes = 200000;
/// The entries of all nodes together.
constexpr Index kMostGraphValues = Index{1} << 26;
/// The multiplications of one node that multiplies values by values.
constexpr Index kMostProducts = Index{1} << 24;

struct GraphTerm {
  /// An earlier node.
  Index source;
  LinearOperator step;
};

/// value = rule(bias + the sum of term.step * the value of term.source). What the rule takes is the
/// node's pre-activation. Node 0 is the input, and the last node is the output.
struct GraphNode {
  std::vector<GraphTerm> terms;
  /// Always written out, so it gives the node's size.
  Vector bias;
  /// That of the input and of the output is affine.
  NodeRule rule;
  /// As the model file calls it. May be empty.
  std::string name;

  [[nodiscard]] Index size() const { return bias.size(); }
  /// The entries of a coupled node count as units too.
  [[nodiscard]] bool has_units() const { return !rule.is_affine(); }
  [[nodiscard]] const Coupling* coupling() const { return rule.coupling(); }

  // For code that takes each entry by itself. These throw std::logic_error for a coupled node, so
  // that overlooking one proves nothing.
  /// None, one for all entries, or one for each.
  [[nodiscard]] const std::vector<Activation>& activations() const;
  [[nodiscard]] const Activation& activation(Index unit) const {
    const Units* units = rule.units();
    if (units == nullptr) {
      fail_for_lack_of_activations();
    }
    return (*units)[unit];
  }

 private:
  [[noreturn]] static void fail_for_lack_of_activations();
};

struct Graph::Parts {
  std::vector<GraphNode> nodes;
  std::shared_ptr<const Network> two_layer;
};

/// The first node whose rule is general, or null.
const GraphNode* first_general_node(const std::vector<GraphNode>& nodes);
/// For messages: "node 'norm' (a normalisation)".
std::string node_title(const std::vector<GraphNode>& nodes, const GraphNode& node);

/// Removes the nodes that the last one does not depend on, other than the input.
void drop_unread(std::vector<GraphNode>& nodes);

/// The last node that reads each node, or the node itself if none does.
std::vector<Index> last_readers(const std::vector<GraphNode>& nodes);

/// Continues `builder` with a copy of `graph` that reads `x`, and returns the copy's output.
GraphBuilder::Value append_graph(GraphBuilder& builder, GraphBuilder::Value x, const Graph& graph);
/// The same for nodes in a Graph's order.
GraphBuilder::Value append_nodes(GraphBuilder& builder, GraphBuilder::Value x,
                                 std::span<const GraphNode> nodes);

}  // namespace kinkbound
