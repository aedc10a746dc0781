#include <algorithm>
#include <numeric>

#include "base/printable.hpp"
#include "base/require.hpp"
#include "model/graph.hpp"

namespace kinkbound {
namespace {

using Value = GraphBuilder::Value;

std::string step_title(const std::string& name, size_t place) {
  return name.empty() ? fmt::format("step {}", place) : fmt::format("node '{}'", printable(name));
}

void check_node(const GraphNode& node, const std::vector<GraphNode>& earlier) {
  const auto title = [&] { return step_title(node.name, earlier.size()); };
  if (node.size() == 0) {
    refuse("{} has no values", title());
  }
  for (const auto& [source, step] : node.terms) {
    if (step.cols() != earlier[source].size()) {
      refuse("shapes do not match: {} takes {} values, but is given {}", title(), step.cols(),
             earlier[source].size());
    }
    if (step.rows() != node.size()) {
      refuse("shapes do not match: {} adds {} values to {}", title(), step.rows(), node.size());
    }
    if (!step.all_finite()) {
      refuse("{} has a NaN or infinite weight: every weight must be finite", title());
    }
  }
  if (!node.bias.allFinite()) {
    refuse("{} has a NaN or infinite bias: every weight must be finite", title());
  }
  node.rule.visit([](Affine) {},
                  [&](const Units& units) {
                    if (const Index count = std::ssize(units.activations);
                        count > 1 && count != node.size()) {
                      refuse("{} has {} activations for {} units: give one, or one for each",
                             title(), count, node.size());
                    }
                  },
                  [&](const Coupling& coupling) {
                    if (!coupling.fits(node.size())) {
                      refuse("shapes do not match: {} is {} that does not fit {} values", title(),
                             coupling.title(), node.size());
                    }
                  });
}

void check_epsilon(double epsilon, const std::string& title) {
  require(epsilon >= 0 && std::isfinite(epsilon),
          "{} has the epsilon {}, but it must be finite and not negative", title, epsilon);
}

/// How many terms read each node, among the nodes that the last one depends on.
std::vector<Index> count_readers(const std::vector<GraphNode>& nodes) {
  std::vector<Index> readers(nodes.size());
  readers.back() = 1;
  for (Index index = std::ssize(nodes) - 1; index > 0; --index) {
    for (const GraphTerm& term : nodes[index].terms) {
      readers[term.source] += readers[index] > 0 ? 1 : 0;
    }
  }
  return readers;
}

/// Where a node takes an affine node as it is, and is its only reader, the two become one. That is
/// exact unless both have a bias.
void absorb_sums(std::vector<GraphNode>& nodes) {
  const std::vector<Index> readers = count_readers(nodes);
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    GraphNode& node = nodes[index];
    if (readers[index] == 0) {
      continue;
    }
    std::vector<GraphTerm> terms;
    for (GraphTerm& term : node.terms) {
      GraphNode& source = nodes[term.source];
      if (term.step.kind() == LinearOperator::Kind::identity && term.source > 0 &&
          !source.has_units() && readers[term.source] == 1 &&
          (node.bias.array() == 0 || source.bias.array() == 0).all()) {
        node.bias += source.bias;
        if (terms.empty()) {
          terms = std::move(source.terms);
        } else {
          std::ranges::move(source.terms, std::back_inserter(terms));
        }
        source.terms.clear();
      } else {
        terms.push_back(std::move(term));
      }
    }
    node.terms = std::move(terms);
  }
}

/// The Network, if the nodes are one as they stand.
std::optional<Network> as_two_layer(const std::vector<GraphNode>& nodes) {
  const auto dense_from = [](const GraphNode& node, Index source) {
    return std::ranges::find_if(node.terms, [&](const GraphTerm& term) {
      return term.source == source && term.step.kind() == LinearOperator::Kind::dense;
    });
  };
  const GraphNode& hidden = nodes[1];
  const GraphNode& output = nodes.back();
  const auto last = dense_from(output, 1);
  const auto skip = dense_from(output, 0);
  const bool has_skip = skip != output.terms.end();
  if (nodes.size() != 3 || first_general_node(nodes) != nullptr || !hidden.has_units() ||
      hidden.terms.size() != 1 || dense_from(hidden, 0) == hidden.terms.end() ||
      last == output.terms.end() || output.terms.size() != (has_skip ? 2 : 1)) {
    return std::nullopt;
  }
  return Network{hidden.terms[0].step.weight(),
                 hidden.bias,
                 last->step.weight(),
                 output.bias,
                 has_skip ? skip->step.weight() : Matrix(),
                 hidden.activations()};
}

}  // namespace

void drop_unread(std::vector<GraphNode>& nodes) {
  const std::vector<Index> readers = count_readers(nodes);
  std::vector<Index> places(nodes.size());
  std::vector<GraphNode> kept;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (index == 0 || readers[index] > 0) {
      places[index] = std::ssize(kept);
      kept.push_back(std::move(nodes[index]));
      for (GraphTerm& term : kept.back().terms) {
        term.source = places[term.source];
      }
    }
  }
  nodes = std::move(kept);
}

GraphBuilder::GraphBuilder(Index inputs) : depths_{0}, values_(inputs) {
  require(inputs > 0, "the network has no inputs");
  require(inputs <= kMostGraphValues, "the network has {} inputs, and the limit is {}", inputs,
          kMostGraphValues);
  nodes_.push_back({{}, Vector::Zero(inputs), {}, {}});
}

GraphBuilder::GraphBuilder(GraphBuilder&& other) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&& other) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

void GraphBuilder::name(std::string name) { name_ = std::move(name); }

Index GraphBuilder::size(Value value) const {
  if (value.node < 0 || value.node >= std::ssize(nodes_)) {
    refuse("{} reads a value that no earlier step gives", step_title(name_, nodes_.size()));
  }
  return nodes_[value.node].size();
}

Value GraphBuilder::append(GraphNode node) {
  node.name = name_;
  Index depth = 0;
  for (const GraphTerm& term : node.terms) {
    static_cast<void>(size({term.source}));
    depth = std::max(depth, depths_[term.source]);
  }
  depth += node.has_units() ? 1 : 0;
  check_node(node, nodes_);
  if (depth > kMostGraphDepth || std::ssize(nodes_) >= kMostGraphNodes ||
      values_ + node.size() > kMostGraphValues) {
    refuse("at {} the network passes its limits: a depth of {}, {} steps, and {} values in all",
           step_title(name_, nodes_.size()), kMostGraphDepth, kMostGraphNodes, kMostGraphValues);
  }
  values_ += node.size();
  depths_.push_back(depth);
  nodes_.push_back(std::move(node));
  return {std::ssize(nodes_) - 1};
}

Value GraphBuilder::apply(Value x, const LinearOperator& step, Vector bias) {
  if (step.rows() > kMostGraphValues) {
    refuse("{} has {} values, and the limit is {}", step_title(name_, nodes_.size()), step.rows(),
           kMostGraphValues);
  }
  if (bias.size() == 0) {
    bias = Vector::Zero(step.rows());
  }
  return append({{{x.node, step}}, std::move(bias), {}, {}});
}

Value GraphBuilder::dense(Value x, Matrix weight, Vector bias) {
  return apply(x, LinearOperator::dense(std::move(weight)), std::move(bias));
}

Value GraphBuilder::activate(Value x, std::vector<Activation> activations) {
  if (activations.empty()) {
    refuse("{} names no activation", step_title(name_, nodes_.size()));
  }
  return follow(x, std::move(activations));
}

Value GraphBuilder::follow(Value x, NodeRule rule) {
  if (rule.is_affine()) {
    return x;
  }
  if (const Units* units = rule.units();
      units != nullptr && std::ssize(units->activations) == size(x) &&
      std::ranges::count(units->activations, (*units)[0]) == size(x)) {
    rule = (*units)[0];
  }
  return append(
      {{{x.node, LinearOperator::identity(size(x))}}, Vector::Zero(size(x)), std::move(rule), {}});
}

Value GraphBuilder::add(Value left, Value right) {
  return append({{{left.node, LinearOperator::identity(size(left))},
                  {right.node, LinearOperator::identity(size(right))}},
                 Vector::Zero(size(left)),
                 {},
                 {}});
}

Value GraphBuilder::concatenate(const std::vector<Value>& parts) {
  Index total = 0;
  for (const Value part : parts) {
    total += size(part);
  }
  if (total > kMostGraphValues / std::max<Index>(std::ssize(parts), 1)) {
    refuse("{} joins {} parts of {} values in all, and the limit on their product is {}",
           step_title(name_, nodes_.size()), parts.size(), total, kMostGraphValues);
  }
  GraphNode node{{}, Vector::Zero(total), {}, {}};
  Index first = 0;
  for (const Value part : parts) {
    std::vector<Index> sources(total, -1);
    std::iota(sources.begin() + first, sources.begin() + first + size(part), 0);
    node.terms.push_back({part.node, LinearOperator::gather(sources, size(part))});
    first += size(part);
  }
  return append(std::move(node));
}

Value GraphBuilder::maximum(Value left, Value right) {
  const Value negated = apply(right, LinearOperator::diagonal(Vector::Constant(size(right), -1)));
  return add(right, activate(add(left, negated), {Activation()}));
}

Value GraphBuilder::resize(Value x, Index entries) {
  if (entries == size(x)) {
    return x;
  }
  if (entries < 1 || entries > kMostGraphValues) {
    refuse("{} has {} values, but must have from 1 to {}", step_title(name_, nodes_.size()),
           entries, kMostGraphValues);
  }
  std::vector<Index> sources(entries, -1);
  std::iota(sources.begin(), sources.begin() + std::min(entries, size(x)), 0);
  return apply(x, LinearOperator::gather(sources, size(x)));
}

Index GraphBuilder::runs(Value x, Index group) const {
  if (group < 1 || size(x) % group != 0) {
    refuse("shapes do not match: {} cannot divide {} values into groups of {}",
           step_title(name_, nodes_.size()), size(x), group);
  }
  return size(x) / group;
}

Value GraphBuilder::multiply(Value left, Value right) {
  if (size(left) != size(right)) {
    refuse("shapes do not match: {} multiplies {} values by {}", step_title(name_, nodes_.size()),
           size(left), size(right));
  }
  if (left.node == right.node) {
    return activate(left, {Activation::named("square")});
  }
  std::vector<Product> products(size(left));
  for (Index j = 0; j < size(left); ++j) {
    products[j] = {j, j, j};
  }
  return sum_products(left, right, size(left), std::move(products));
}

Value GraphBuilder::sum_products(Value left, Value right, Index outputs,
                                 std::vector<Product> products) {
  if (std::ssize(products) > kMostProducts) {
    refuse("{} has {} products, and the limit is {}", step_title(name_, nodes_.size()),
           products.size(), kMostProducts);
  }
  const bool same = left.node == right.node;
  for (Product& product : products) {
    if (std::min({product.output, product.left, product.right}) < 0 || product.output >= outputs ||
        product.left >= size(left) || product.right >= size(right)) {
      refuse("shapes do not match: {} multiplies an entry that does not exist",
             step_title(name_, nodes_.size()));
    }
    product.right += same ? 0 : size(left);
  }
  std::ranges::stable_sort(products, {}, &Product::output);
  const Value factors = same ? left : concatenate({left, right});
  return resize(follow(resize(factors, std::max(size(factors), outputs)),
                       Coupling{Products{std::move(products)}}),
                outputs);
}

Value GraphBuilder::normalise(Value x, Index group, double epsilon) {
  static_cast<void>(runs(x, group));
  check_epsilon(epsilon, step_title(name_, nodes_.size()));
  return follow(x, Coupling{Normalisation{group, epsilon, false}});
}

Value GraphBuilder::direction(Value x, Index group, double least_length) {
  static_cast<void>(runs(x, group));
  check_epsilon(least_length, step_title(name_, nodes_.size()));
  return follow(x, Coupling{Normalisation{group, least_length, true}});
}

Value GraphBuilder::length(Value x, Index group) {
  const Index count = runs(x, group);
  return resize(follow(x, Coupling{Length{group}}), count);
}

Value GraphBuilder::softmax(Value x, Index group) {
  static_cast<void>(runs(x, group));
  return follow(x, Coupling{Softmax{group}});
}

Value GraphBuilder::log_sum_exp(Value x, Index group) {
  const Index count = runs(x, group);
  return resize(follow(x, Coupling{LogSumExp{group}}), count);
}

Value GraphBuilder::log_softmax(Value x, Index group) {
  const Value sums = log_sum_exp(x, group);
  SparseRows<double> spread;
  spread.reset(size(sums));
  for (Index j = 0; j < size(x); ++j) {
    spread.add(j / group, -1);
    spread.end_row();
  }
  return add(x, apply(sums, LinearOperator::sparse(std::move(spread))));
}

Value GraphBuilder::lstm_output(Value gates, Value cell) {
  if (size(gates) != 4 * size(cell)) {
    refuse("shapes do not match: {} has {} gates for {} cells, and needs four for each",
           step_title(name_, nodes_.size()), size(gates), size(cell));
  }
  return resize(follow(concatenate({gates, cell}), Coupling{LstmOutput{}}), size(cell));
}

Graph GraphBuilder::finish(Value output) const {
  const Index outputs = size(output);
  std::vector<GraphNode> nodes(nodes_.begin(), nodes_.begin() + output.node + 1);
  if (output.node == 0 || nodes.back().has_units()) {
    nodes.push_back(
        {{{output.node, LinearOperator::identity(outputs)}}, Vector::Zero(outputs), {}, {}});
  }
  absorb_sums(nodes);
  drop_unread(nodes);
  if (std::optional<Network> network = as_two_layer(nodes)) {
    return std::move(*network);
  }
  return Graph(std::make_shared<const Graph::Parts>(Graph::Parts{std::move(nodes), nullptr}));
}

Value append_graph(GraphBuilder& builder, Value x, const Graph& graph) {
  return append_nodes(builder, x, graph.nodes());
}

Value append_nodes(GraphBuilder& builder, Value x, std::span<const GraphNode> nodes) {
  std::vector<Value> values{x};
  for (const GraphNode& node : nodes.subspan(1)) {
    builder.name(node.name);
    std::optional<Value> sum;
    for (const auto& [source, step] : node.terms) {
      const Value term = builder.apply(values[source], step, sum ? Vector() : node.bias);
      sum = sum ? builder.add(*sum, term) : term;
    }
    if (!sum) {
      const std::vector<Index> nothing(node.size(), -1);
      sum = builder.apply(x, LinearOperator::gather(nothing, builder.size(x)), node.bias);
    }
    values.push_back(builder.follow(*sum, node.rule));
  }
  return values.back();
}

}  // namespace kinkbound
