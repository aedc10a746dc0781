#include "model/graph.hpp"

#include <algorithm>
#include <numeric>

#include "base/require.hpp"

namespace kinkbound {
namespace {

// Bounds the memory that a node's values take, whatever the number of rows.
constexpr Index kNodeValuesPerBlock = 1 << 20;

/// One column of outputs for each column of inputs.
Matrix forward_pass(const std::vector<GraphNode>& nodes, const std::vector<Index>& readers,
                    Matrix inputs) {
  const Index count = inputs.cols();
  std::vector<Matrix> values(nodes.size());
  values[0] = std::move(inputs);
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    const GraphNode& node = nodes[index];
    Matrix& value = values[index];
    value = node.bias.replicate(1, count);
    for (const auto& [source, step] : node.terms) {
      step.apply<double>(value, values[source], true);
    }
    for (const GraphTerm& term : node.terms) {
      if (readers[term.source] == index) {
        values[term.source] = {};
      }
    }
    for (Index unit = 0; unit < node.size() && node.has_units(); ++unit) {
      for (double& entry : value.row(unit)) {
        entry = node.activation(unit)(entry);
      }
    }
  }
  return std::move(values.back());
}

}  // namespace

Graph::Graph(Network network) {
  validate(network);
  auto parts = std::make_shared<Parts>();
  const auto shared = parts->two_layer = std::make_shared<const Network>(std::move(network));
  const auto step = [&](const Matrix& weight) {
    return LinearOperator::dense(std::shared_ptr<const Matrix>(shared, &weight));
  };
  parts->nodes.push_back({{}, Vector::Zero(shared->inputs()), {}, {}});
  GraphNode output{{}, shared->output_bias, {}, {}};
  if (shared->width() > 0) {
    parts->nodes.push_back(
        {{{0, step(shared->hidden_weight)}}, shared->hidden_bias, shared->activations, {}});
    output.terms.push_back({1, step(shared->output_weight)});
  }
  if (shared->skip.size() > 0) {
    output.terms.push_back({0, step(shared->skip)});
  }
  parts->nodes.push_back(std::move(output));
  parts_ = std::move(parts);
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

Matrix evaluate(const Graph& graph, const Matrix& inputs) {
  if (graph.two_layer() != nullptr) {
    return evaluate(*graph.two_layer(), inputs);
  }
  require(inputs.cols() == graph.inputs(), "each input has {} values, but the network takes {}",
          inputs.cols(), graph.inputs());
  const std::vector<Index> readers = last_readers(graph.nodes());
  const Index widest = std::ranges::max_element(graph.nodes(), {}, &GraphNode::size)->size();
  const Index block = kNodeValuesPerBlock / widest + 1;
  Matrix outputs(inputs.rows(), graph.outputs());
  for (Index first = 0; first < inputs.rows(); first += block) {
    const Index rows = std::min(block, inputs.rows() - first);
    outputs.middleRows(first, rows) =
        forward_pass(graph.nodes(), readers, inputs.middleRows(first, rows).transpose())
            .transpose();
  }
  return outputs;
}

}  // namespace kinkbound
