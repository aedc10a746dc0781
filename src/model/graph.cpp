#include "model/graph.hpp"

#include <algorithm>
#include <numeric>

#include "base/printable.hpp"
#include "base/require.hpp"
#include "model/pass.hpp"

namespace kinkbound {
namespace {

// Bounds the memory that the nodes' values take, whatever the number of rows.
constexpr Index kValuesPerBlock = 1 << 21;

Matrix evaluate_nodes(const std::vector<GraphNode>& nodes, const Matrix& inputs) {
  require(inputs.cols() == nodes[0].size(), "each input has {} values, but the network takes {}",
          inputs.cols(), nodes[0].size());
  Index values = 0;
  for (const GraphNode& node : nodes) {
    values += node.size();
  }
  const Index block = kValuesPerBlock / values + 1;
  GraphPass pass(nodes);
  Matrix outputs(inputs.rows(), nodes.back().size());
  for (Index first = 0; first < inputs.rows(); first += block) {
    const Index rows = std::min(block, inputs.rows() - first);
    outputs.middleRows(first, rows) = pass.values_at(inputs.middleRows(first, rows));
  }
  return outputs;
}

/// The steps share the network's matrices, and keep `owner` alive if there is one.
std::vector<GraphNode> nodes_of(const Network& network, const std::shared_ptr<const void>& owner) {
  const auto step = [&](const Matrix& weight) {
    return LinearOperator::dense(std::shared_ptr<const Matrix>(owner, &weight));
  };
  std::vector<GraphNode> nodes{{{}, Vector::Zero(network.inputs()), {}, {}}};
  GraphNode output{{}, network.output_bias, {}, {}};
  if (network.width() > 0) {
    nodes.push_back(
        {{{0, step(network.hidden_weight)}}, network.hidden_bias, network.activations, {}});
    output.terms.push_back({1, step(network.output_weight)});
  }
  if (network.skip.size() > 0) {
    output.terms.push_back({0, step(network.skip)});
  }
  nodes.push_back(std::move(output));
  return nodes;
}

}  // namespace

const std::vector<Activation>& GraphNode::activations() const {
  static const std::vector<Activation> none;
  if (has_units() && rule.units() == nullptr) {
    fail_for_lack_of_activations();
  }
  return has_units() ? rule.units()->activations : none;
}

void GraphNode::fail_for_lack_of_activations() {
  throw std::logic_error("a node that has no activations was taken for one that has");
}

Graph::Graph(Network network) {
  validate(network);
  const auto shared = std::make_shared<const Network>(std::move(network));
  const bool general = std::ranges::any_of(shared->activations, &Activation::is_elementary);
  parts_ =
      std::make_shared<const Parts>(Parts{nodes_of(*shared, shared), general ? nullptr : shared});
}

Index Graph::inputs() const { return nodes().front().size(); }
Index Graph::outputs() const { return nodes().back().size(); }
const Network* Graph::two_layer() const { return parts_->two_layer.get(); }
const std::vector<GraphNode>& Graph::nodes() const { return parts_->nodes; }

Index Graph::depth() const {
  std::vector<Index> depths;
  for (const GraphNode& node : nodes()) {
    Index deepest = 0;
    for (const GraphTerm& term : node.terms) {
      deepest = std::max(deepest, depths[term.source]);
    }
    depths.push_back(deepest + (node.has_units() ? 1 : 0));
  }
  return depths.back();
}

Index Graph::units() const {
  Index count = 0;
  for (const GraphNode& node : nodes()) {
    count += node.has_units() ? node.size() : 0;
  }
  return count;
}

const GraphNode* first_general_node(const std::vector<GraphNode>& nodes) {
  const auto found = std::ranges::find_if(nodes, &NodeRule::is_general, &GraphNode::rule);
  return found == nodes.end() ? nullptr : &*found;
}

std::string node_title(const std::vector<GraphNode>& nodes, const GraphNode& node) {
  const std::string place = node.name.empty() ? fmt::format("step {}", &node - nodes.data())
                                              : fmt::format("node '{}'", printable(node.name));
  return place +
         node.rule.visit(
             [](Affine) { return std::string(); },
             [](const Units& units) { return fmt::format(" ({})", units[0].name()); },
             [](const Coupling& coupling) { return fmt::format(" ({})", coupling.title()); });
}

std::vector<Index> last_readers(const std::vector<GraphNode>& nodes) {
  std::vector<Index> readers(nodes.size());
  std::iota(readers.begin(), readers.end(), 0);
  for (Index index = 0; index < std::ssize(nodes); ++index) {
    for (const GraphTerm& term : nodes[index].terms) {
      readers[term.source] = index;
    }
  }
  return readers;
}

Matrix evaluate(const Network& network, const Matrix& inputs) {
  validate(network);
  return evaluate_nodes(nodes_of(network, nullptr), inputs);
}

Matrix evaluate(const Graph& graph, const Matrix& inputs) {
  return evaluate_nodes(graph.nodes(), inputs);
}

}  // namespace kinkbound
