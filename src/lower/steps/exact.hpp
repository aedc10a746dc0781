// Sparse steps are held back, so that a run of transposes, slices and joins makes one step. A sum
// becomes a node when the next step could round.
#pragma once

#include "lower/steps/steps.hpp"

namespace kinkbound::io::shaped {

class ExactSteps : public Steps {
 public:
  /// excess = relu(first - second).
  struct Comparison {
    Value first;
    Value second;
    Value excess;
  };

  using Steps::Steps;

  Value apply(const Value& x, const LinearMap& map, const Vector& bias) override;
  Value add(const Value& left, const Value& right) override;
  GraphBuilder::Value built(const Value& x) override;
  /// Of these two in either order, so that their maximum and their minimum read the same units.
  Comparison compared(const Value& left, const Value& right);

  /// If not set, each step makes a node.
  bool holds_back = true;

 private:
  /// `node` is an affine step on x.
  GraphBuilder::Value made_from(const Value& x, GraphBuilder::Value node);
  /// `built`, but a selection that was made before gets the same node again.
  GraphBuilder::Value shared(const Value& x);

  /// By the source, and by the column and the sign of each row's entry.
  std::map<std::pair<Index, std::vector<std::pair<Index, double>>>, GraphBuilder::Value>
      selections_;
  std::map<std::pair<Index, Index>, Value> excesses_;
};

}  // namespace kinkbound::io::shaped
