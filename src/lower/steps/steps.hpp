// The GraphBuilder under a TensorGraph. Steps makes a node of each step, and the classes derived
// from it hold affine steps back and merge them.
#pragma once

#include <algorithm>
#include <set>

#include "lower/algebra.hpp"

namespace kinkbound::io::shaped {

class Steps {
 public:
  /// A node, or a sum that is held back.
  struct Value {
    Value(GraphBuilder::Value built = {}) : node(built.node) {}  // NOLINT: implicit by design
    explicit Value(HeldSum sum) : held(std::make_shared<const HeldSum>(std::move(sum))) {}
    bool operator==(const Value&) const = default;

    Index node = -1;
    std::shared_ptr<const HeldSum> held;
  };

  explicit Steps(Index inputs) : builder(inputs) {}
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  virtual ~Steps() = default;

  /// map * x + bias. An empty bias is 0.
  virtual Value apply(const Value& x, const LinearMap& map, const Vector& bias) {
    return builder.apply(built(x), map.step, bias);
  }
  virtual Value add(const Value& left, const Value& right) {
    return builder.add({left.node}, {right.node});
  }
  virtual Value activate(const Value& x, std::vector<Activation> activations) {
    return builder.activate(built(x), std::move(activations));
  }
  /// `x` as a value of `builder`.
  virtual GraphBuilder::Value built(const Value& x) { return {x.node}; }

  [[nodiscard]] Index size(const Value& x) const {
    return x.held ? x.held->size : builder.size({x.node});
  }
  /// Whether an activation lies between the input and x. Only a lazy style keeps track of that.
  [[nodiscard]] bool follows_units(const Value& x) const {
    return std::ranges::any_of(sum_of(x).terms, [&](const auto& term) {
      return !affine_nodes_.contains(term.second.source);
    });
  }

  GraphBuilder builder;
  LargeProducts large_products;
  /// Whether a weight of some node was rounded.
  bool rounded = false;

 protected:
  /// Its terms are in the order of their sources.
  [[nodiscard]] HeldSum sum_of(const Value& x) const {
    return x.held ? *x.held : HeldSum::of_node(x.node, size(x), x.node);
  }

  std::set<Index> affine_nodes_{0};
};

}  // namespace kinkbound::io::shaped
