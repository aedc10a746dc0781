#include "analysis/audit/layers.hpp"

#include <algorithm>

#include "model/graph.hpp"
#include "proof/rows/outputs.hpp"

namespace kinkbound::auditing {

std::optional<std::vector<HiddenLayer>> dense_chain(const Graph& graph) {
  const std::vector<GraphNode>& nodes = graph.nodes();
  std::vector<HiddenLayer> hidden;
  for (Index index = 1; index < std::ssize(nodes); ++index) {
    const GraphNode& node = nodes[index];
    if (node.terms.size() != 1 || node.terms[0].source != index - 1 || node.rule.is_general() ||
        node.activations().size() > 1) {
      return std::nullopt;
    }
    const bool last = index + 1 == std::ssize(nodes);
    const LinearOperator::Kind kind = node.terms[0].step.kind();
    if (kind != LinearOperator::Kind::dense && !(last && kind == LinearOperator::Kind::identity)) {
      return std::nullopt;
    }
    if (!last) {
      hidden.push_back(
          {node.size(), node.has_units() ? node.activation(0) : Activation::named("identity")});
    }
  }
  return hidden;
}

std::vector<double> chain_norms(const Graph& graph) {
  std::vector<double> norms;
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    const LinearOperator& step = node.terms[0].step;
    const double norm =
        step.kind() == LinearOperator::Kind::dense
            ? proof::layer_norm_above(step.weight(), node.bias)
            : proof::layer_norm_above(Matrix::Identity(node.size(), node.size()), node.bias);
    norms.push_back(std::isnan(norm) ? HUGE_VAL : std::max(norm, 1.0));
  }
  return norms;
}

}  // namespace kinkbound::auditing
