// The sparse steps between `opened` and `built` make one node, with a term for each opened value. A
// step that is asked for twice is made once.
#pragma once

#include "lower/steps/steps.hpp"

namespace kinkbound::io::shaped {

class MergedSteps : public Steps {
 public:
  using Steps::Steps;

  Value apply(const Value& x, const LinearMap& map, const Vector& bias) override;
  Value add(const Value& left, const Value& right) override;
  Value activate(const Value& x, std::vector<Activation> activations) override;
  GraphBuilder::Value built(const Value& x) override;
  /// `x` as a sum of one term. Terms keep the order in which they were opened.
  Value opened(const Value& x) { return Value(open_sum(built(x))); }

  /// Whether the next sums take in dense steps and convolutions too. Each of their terms is then
  /// stored dense if over a quarter of it is not 0.
  bool as_matrices = false;

 private:
  struct Made {
    LinearOperator step;
    Vector bias;
    std::vector<Activation> activations;
    GraphBuilder::Value value;
  };

  /// Its bias is written out.
  HeldSum open_sum(const Value& x);
  GraphBuilder::Value term_node(const GraphTerm& term, const Vector& bias);

  Index terms_opened_ = 0;
  /// By the node that they read.
  std::multimap<Index, Made> made_;
  std::map<std::vector<Index>, GraphBuilder::Value> totals_;
};

}  // namespace kinkbound::io::shaped
