#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kinkbound/network.hpp"

namespace kinkbound {

// Parts of the implementation, which no public header defines.
class LinearOperator;
class NodeRule;
struct GraphNode;

/// A network of any depth: linear steps, activations, products and normalisations, joined with no
/// cycle. It is immutable and cheap to copy. Make one with `read_graph`, with a GraphBuilder, or
/// from a Network.
class Graph {
 public:
  /// So whatever takes a Graph takes a Network. Throws InputError as `validate` does.
  Graph(Network network);  // NOLINT: implicit by design

  [[nodiscard]] Index inputs() const;
  [[nodiscard]] Index outputs() const;
  /// The most activations on a path from the input to the output.
  [[nodiscard]] Index depth() const;
  /// How many values pass through an activation.
  [[nodiscard]] Index units() const;
  /// The same function as a two-layer network, or null if it was not given as one, or has an
  /// elementary function.
  [[nodiscard]] const Network* two_layer() const;

  /// For the library's own use.
  [[nodiscard]] const std::vector<GraphNode>& nodes() const;

 private:
  friend class GraphBuilder;
  struct Parts;
  explicit Graph(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

/// Builds a Graph one step at a time. No step is multiplied into another, so nothing is rounded.
/// Every call throws InputError, naming the step, for shapes that do not match, weights that are
/// not finite, and graphs past the limits on depth and size.
class GraphBuilder {
 public:
  /// A vector that the graph computes. It belongs to the builder that returned it.
  struct Value {
    Index node;
  };

  /// One term of `sum_products`: entry `output` gains entry `left` of one factor times entry
  /// `right` of the other.
  struct Product {
    Index output;
    Index left;
    Index right;
  };

  explicit GraphBuilder(Index inputs);
  GraphBuilder(GraphBuilder&& other) noexcept;
  GraphBuilder& operator=(GraphBuilder&& other) noexcept;
  ~GraphBuilder();

  /// What messages call the steps that follow.
  void name(std::string name);

  [[nodiscard]] static Value input() { return {0}; }
  [[nodiscard]] Index size(Value value) const;
  /// weight * x + bias. An empty bias is zero.
  Value dense(Value x, Matrix weight, Vector bias = {});
  /// One activation for all entries, or one for each.
  Value activate(Value x, std::vector<Activation> activations);
  Value add(Value left, Value right);
  Value concatenate(const std::vector<Value>& parts);
  /// The larger of each pair of entries, as right + relu(left - right).
  Value maximum(Value left, Value right);

  /// The product of each pair of entries.
  Value multiply(Value left, Value right);
  /// Any sums of products, as in a product of two matrices.
  Value sum_products(Value left, Value right, Index outputs, std::vector<Product> products);

  // These take each run u of `group` consecutive entries by itself.
  /// u / sqrt(|u|^2 + epsilon).
  Value normalise(Value x, Index group, double epsilon);
  /// u / max(|u|, least_length).
  Value direction(Value x, Index group, double least_length);
  /// |u|, one value for each run.
  Value length(Value x, Index group);
  Value softmax(Value x, Index group);
  Value log_softmax(Value x, Index group);
  /// One value for each run.
  Value log_sum_exp(Value x, Index group);

  /// An LSTM's output from the pre-activations (i, f, g, o) of its gates and its old cell c:
  /// sigmoid(o) tanh(sigmoid(f) c + sigmoid(i) tanh(g)). Its slope has a bound even if c has none.
  Value lstm_output(Value gates, Value cell);

  /// For the library's own use: step * x + bias, and a node with any rule.
  Value apply(Value x, const LinearOperator& step, Vector bias = {});
  Value follow(Value x, NodeRule rule);

  /// Leaves out whatever `output` does not depend on. The builder may go on being used.
  [[nodiscard]] Graph finish(Value output) const;

 private:
  Value append(GraphNode node);
  /// The first entries of x, with zeros after them if it has too few.
  Value resize(Value x, Index entries);
  /// How many runs of `group` entries x has.
  [[nodiscard]] Index runs(Value x, Index group) const;

  std::vector<GraphNode> nodes_;
  std::vector<Index> depths_;
  Index values_ = 0;
  std::string name_;
};

/// One row of outputs for each row of `inputs`, in float64.
Matrix evaluate(const Graph& graph, const Matrix& inputs);

}  // namespace kinkbound
