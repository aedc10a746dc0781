// The GraphBuilder under a TensorGraph, which can hold back affine steps and merge them.
#pragma once

#include <map>

#include "model/graph.hpp"

namespace kinkbound::io::shaped {

/// One function has many graphs, and a stored certificate names one of them. So each kind of file
/// keeps the style in which it was first read.
struct Style {
  /// A step whose operand is constant is worked out, and makes no node.
  bool folds_constants = false;
  /// A selection or a scaling that changes nothing still makes a node.
  bool keeps_idle_steps = false;
  /// Padding makes one node for each axis.
  bool pads_axis_by_axis = false;
  /// The sparse steps between `opened` and `built` make one node, with a term for each opened
  /// value. A step that is asked for twice is made once.
  bool merges = false;
};

class Steps {
 public:
  /// A negative number names a sum that is held back.
  using Value = GraphBuilder::Value;

  Steps(Index inputs, bool merges) : builder(inputs), merges_(merges) {}

  [[nodiscard]] Index size(Value x) const;
  Value apply(Value x, const LinearOperator& step, const Vector& bias = {});
  Value add(Value left, Value right);
  Value activate(Value x, std::vector<Activation> activations);

  /// Forgets the sums that were held back. With `as_matrices` the next ones take in dense steps and
  /// convolutions too, and each of their terms is stored dense if over a quarter of it is not 0.
  void begin(bool as_matrices);
  /// `x` as a sum of one term. Terms keep the order in which they were opened.
  Value opened(Value x);
  /// `x` as a value of `builder`.
  Value built(Value x);

  GraphBuilder builder;
  /// Whether merging has rounded a weight.
  bool rounded = false;

 private:
  struct Sum {
    std::map<Index, GraphTerm> terms;
    Vector bias;
  };
  struct Made {
    LinearOperator step;
    Vector bias;
    std::vector<Activation> activations;
    Value value;
  };

  Value held(Sum sum);
  Sum sum_of(Value x);
  Value term_node(const GraphTerm& term, const Vector& bias);

  bool merges_;
  bool as_matrices_ = false;
  Index terms_opened_ = 0;
  std::vector<Sum> sums_;
  /// By the node that they read.
  std::multimap<Index, Made> made_;
  std::map<std::vector<Index>, Value> totals_;
};

}  // namespace kinkbound::io::shaped
