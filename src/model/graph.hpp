// The inside of a Graph.
#pragma once

#include <optional>

#include "kinkbound/graph.hpp"
#include "model/coupling.hpp"
#include "model/linear_operator.hpp"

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

/// value = activation(bias + the sum of term.step * the value of term.source). What the activation
/// takes is the node's pre-activation. Node 0 is the input, and the last node is the output.
struct GraphNode {
  std::vector<GraphTerm> terms;
  /// Always written out, so it gives the node's size.
  Vector bias;
  /// None, one for all entries, or one for each. The input and the output have none.
  std::vector<Activation> activations;
  /// As the model file calls it. May be empty.
  std::string name;
  /// If set, it takes the place of the activation, which is then of the kind `coupled`.
  std::shared_ptr<const Coupling> coupling{};

  [[nodiscard]] Index size() const { return bias.size(); }
  [[nodiscard]] bool has_units() const { return !activations.empty(); }
  [[nodiscard]] const Activation& activation(Index unit) const {
    return activations[activations.size() == 1 ? 0 : unit];
  }
};

struct Graph::Parts {
  std::vector<GraphNode> nodes;
  std::shared_ptr<const Network> two_layer;
};

/// The first node with a coupling or an elementary function, or null. Only some methods take those.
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
