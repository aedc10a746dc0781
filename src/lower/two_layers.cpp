#include "lower/two_layers.hpp"

#include <algorithm>

#include "base/large_matrix.hpp"
#include "base/require.hpp"
#include "lower/elements.hpp"

namespace kinkbound::io::shaped {
namespace {

constexpr Index kLargeMatrix = Index{1} << 20;
constexpr double kNearlyEmpty = 1.0 / 16;

}  // namespace

Steps::Value MultipliedSteps::apply(const Value& x, const LinearMap& map, const Vector& bias) {
  return Value(mapped(map, sum_of(x), large_products) + HeldSum{map.step.rows(), {}, bias});
}

Steps::Value MultipliedSteps::add(const Value& left, const Value& right) {
  return Value(sum_of(left) + sum_of(right));
}

Steps::Value MultipliedSteps::activate(const Value& x, std::vector<Activation> activations) {
  require(!follows_units(x), "it acts on values that have passed an activation already");
  groups_.push_back(node_of(x));
  groups_.back().rule = std::move(activations);
  return Value(HeldSum::of_node(std::ssize(groups_), size(x), std::ssize(groups_)));
}

GraphBuilder::Value MultipliedSteps::built(const Value& /*x*/) {
  refuse("it is neither affine nor an activation");
}

GraphNode MultipliedSteps::node_of(const Value& x) {
  const HeldSum sum = sum_of(x);
  rounded |= sum.rounded;
  GraphNode node;
  node.bias = sum.bias.size() > 0 ? sum.bias : Vector::Zero(sum.size);
  for (const auto& [source, term] : sum.terms) {
    node.terms.push_back(term);
  }
  return node;
}

std::vector<GraphNode> MultipliedSteps::nodes(const Value& output) {
  std::vector<GraphNode> all(1);
  all[0].bias.setZero(size(GraphBuilder::input()));
  all.insert(all.end(), groups_.begin(), groups_.end());
  all.push_back(node_of(output));
  drop_unread(all);
  return all;
}

Network network_of(const std::vector<GraphNode>& nodes) {
  const GraphNode& output = nodes.back();
  Index width = 0;
  for (const GraphTerm& term : output.terms) {
    width += term.source > 0 ? term.step.cols() : 0;
  }
  element_count(Shape{width, std::max(nodes[0].size(), output.size())});
  Network network{Matrix(width, nodes[0].size()),
                  Vector(width),
                  Matrix(output.size(), width),
                  output.bias,
                  Matrix(),
                  {}};
  prefer_huge_pages(network.hidden_weight.data(), network.hidden_weight.size() * sizeof(double));
  const auto put = [](auto block, const LinearOperator& step) {
    if (step.kind() == LinearOperator::Kind::dense) {
      for_each_row(block, [&](Index row) { block.row(row) = step.weight().row(row); });
      return;
    }
    block.setZero();
    for (Index row = 0; row < step.rows(); ++row) {
      step.for_each_in_row(row, [&](Index column, double value) { block(row, column) += value; });
    }
  };
  std::vector<Activation>& activations = network.activations;
  Index first = 0;
  for (const auto& [source, step] : output.terms) {
    const GraphNode& group = nodes[source];
    if (source == 0) {
      network.skip = dense_matrix(step);
      continue;
    }
    put(network.hidden_weight.middleRows(first, group.size()), group.terms.at(0).step);
    put(network.output_weight.middleCols(first, group.size()), step);
    network.hidden_bias.segment(first, group.size()) = group.bias;
    first += group.size();
    for (Index unit = 0; unit < group.size(); ++unit) {
      activations.push_back(group.activation(unit));
    }
  }
  if (std::ranges::adjacent_find(activations, std::not_equal_to()) == activations.end()) {
    activations.resize(1);
  }
  return network;
}

GraphModel multiplied_out(GraphModel model) {
  if (model.graph.two_layer() != nullptr) {
    return model;
  }
  const std::vector<GraphNode>& nodes = model.graph.nodes();
  require(first_general_node(nodes) == nullptr, "it is neither affine nor an activation");
  const std::vector<Index> readers = last_readers(nodes);
  MultipliedSteps steps(model.graph.inputs());
  std::vector<Steps::Value> values{GraphBuilder::input()};
  for (const GraphNode& node : std::span(nodes).subspan(1)) {
    Steps::Value sum(HeldSum{node.size(), {}, node.bias.isZero(0) ? Vector() : node.bias});
    for (const auto& [source, step] : node.terms) {
      sum = steps.add(sum, steps.apply(values[source], step, {}));
    }
    for (const GraphTerm& term : node.terms) {
      if (readers[term.source] == std::ssize(values)) {
        values[term.source] = {};
      }
    }
    values.push_back(node.has_units() ? steps.activate(sum, node.activations()) : sum);
  }
  model.graph = Graph(network_of(steps.nodes(values.back())));
  if (steps.rounded) {
    model.assumptions.emplace_back(kMultipliedOut);
  }
  return model;
}

bool is_worth_multiplying_out(const Graph& graph, bool needed) {
  if (graph.depth() > 0) {
    return graph.units() * std::max(graph.inputs(), graph.outputs()) <= kMaxElements;
  }
  double work = 0;
  for (const GraphNode& node : graph.nodes()) {
    for (const GraphTerm& term : node.terms) {
      work += term.step.work();
    }
  }
  const Index entries = graph.inputs() * graph.outputs();
  return entries <= kMaxElements &&
         (needed || entries <= kLargeMatrix || work > kNearlyEmpty * static_cast<double>(entries));
}

}  // namespace kinkbound::io::shaped
