#include "certify/two_layer_plan.hpp"

#include <algorithm>

#include "model/question.hpp"
#include "model/sparse_rows.hpp"

namespace kinkbound {
namespace {

constexpr Index kMostInputsForTaylorBounds = 6;
constexpr Index kFewTrees = 16;
/// The trees times the weights that each one's relaxation reads.
constexpr double kManyTreeEntries = 0x1p23;
constexpr double kTooManyTreeEntries = 0x1p27;
constexpr Index kWideSide = 2048;

}  // namespace

Index free_inputs(const Domain& domain, Index inputs) {
  return domain.kind() == Domain::Kind::box
             ? (domain.lower().array() < domain.upper().array()).count()
             : inputs;
}

TwoLayerPlan plan_for(const Network& network, const Question& checked, bool quick) {
  if (!is_plain(checked)) {
    return TwoLayerPlan::graph;
  }
  const Domain& domain = checked.domain;
  const Index inputs = free_inputs(domain, network.inputs());
  const Index outputs = chosen_outputs(network, checked);
  // Two convolutions: the ridges' proof would factorise a matrix over all inputs and outputs.
  if (std::min(inputs, outputs) >= kWideSide && domain.kind() != Domain::Kind::sphere &&
      sparse_if_faster(network.hidden_weight) && sparse_if_faster(network.output_weight)) {
    return TwoLayerPlan::graph;
  }
  const Index trees = checked.norm == Norm::linf ? outputs : inputs;
  const auto entries = static_cast<double>(inputs * network.width()) * static_cast<double>(outputs);
  if (checked.norm != Norm::l2 && trees > kFewTrees && entries > kManyTreeEntries &&
      !sparse_if_faster(network.hidden_weight)) {
    return entries > kTooManyTreeEntries ? TwoLayerPlan::graph
                                         : TwoLayerPlan::graph_root_then_ridges;
  }
  const bool smooth = std::ranges::none_of(network.activations, &Activation::is_piecewise_linear);
  return smooth && !quick && network.width() > 0 && inputs <= kMostInputsForTaylorBounds &&
                 domain.kind() != Domain::Kind::sphere
             ? TwoLayerPlan::ridges_then_graph
             : TwoLayerPlan::ridges;
}

}  // namespace kinkbound
