// Multiplies out the affine steps before and after one hidden layer, which gives a Network.
#pragma once

#include "lower/request.hpp"
#include "lower/steps/steps.hpp"

namespace kinkbound::io::shaped {

inline constexpr const char* kMultipliedOut =
    "consecutive affine steps are multiplied out in float64, with its rounding";

/// Holds back every step. Throws InputError for one that two layers cannot hold.
class MultipliedSteps : public Steps {
 public:
  using Steps::Steps;

  Value apply(const Value& x, const LinearMap& map, const Vector& bias) override;
  Value add(const Value& left, const Value& right) override;
  Value activate(const Value& x, std::vector<Activation> activations) override;
  GraphBuilder::Value built(const Value& x) override;

  /// The input, the groups of units that `output` reads, and `output`.
  std::vector<GraphNode> nodes(const Value& output);

 private:
  GraphNode node_of(const Value& x);

  std::vector<GraphNode> groups_;
};

/// For the nodes of MultipliedSteps.
Network network_of(const std::vector<GraphNode>& nodes);

/// The same model as a Network. Its graph has at most one hidden layer, of plain activations.
GraphModel multiplied_out(GraphModel model);

/// False if the Network's dense matrices would be past the limit, or, unless they are `needed`,
/// large and nearly empty with no units to gain from them.
bool is_worth_multiplying_out(const Graph& graph, bool needed);

}  // namespace kinkbound::io::shaped
