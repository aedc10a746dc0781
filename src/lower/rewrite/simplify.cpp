#include "lower/rewrite/simplify.hpp"

#include "base/require.hpp"
#include "lower/rewrite/fusion.hpp"
#include "lower/rewrite/spellings.hpp"

namespace kinkbound::io::rewrite {
namespace {

/// One spelling can hide another, as x * x does in a norm.
constexpr int kMostRounds = 4;

/// Whether the output depends on each entry of each node's pre-activation.
std::vector<Vector> live_entries(const std::vector<GraphNode>& nodes) {
  std::vector<Vector> live;
  live.reserve(nodes.size());
  for (const GraphNode& node : nodes) {
    live.emplace_back(Vector::Zero(node.size()));
  }
  live.back().setOnes();
  for (size_t index = nodes.size(); index-- > 1;) {
    live[index] = (live[index].array() > (nodes[index].coupling() ? -1 : 0)).cast<double>();
    for (const auto& [source, step] : nodes[index].terms) {
      step.add_absolute_transposed(live[source], live[index]);
    }
  }
  return live;
}

/// Their size alone would spoil the bounds on rounding.
Graph without_unread_masks(const Graph& graph) {
  std::vector<GraphNode> nodes = graph.nodes();
  const std::vector<Vector> live = live_entries(nodes);
  for (size_t index = 1; index < nodes.size(); ++index) {
    Vector& bias = nodes[index].bias;
    bias = (bias.array() <= kMaskLevel && live[index].array() == 0).select(0, bias);
  }
  return rebuilt(nodes);
}

}  // namespace

Graph simplified(Graph graph, Notes& notes, std::optional<Index> first_state) {
  if (first_general_node(graph.nodes()) == nullptr) {
    return graph;
  }
  graph = fused(graph);
  for (int round = 0; round < kMostRounds; ++round) {
    const std::optional<Graph> shorter = respelt(graph, notes, first_state);
    if (!shorter) {
      break;
    }
    graph = fused(*shorter);
  }
  return has_masks(graph.nodes()) ? without_unread_masks(graph) : graph;
}

void require_no_masked_value(const Graph& graph) {
  for (const GraphNode& node : graph.nodes()) {
    require(node.bias.minCoeff() > kMasked / 2,
            "{} adds -infinity, which is read only as the mask of a softmax inside the network "
            "that leaves each row a value",
            node_title(graph.nodes(), node));
  }
}

}  // namespace kinkbound::io::rewrite
