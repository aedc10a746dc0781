#include "kinkbound/layers.hpp"

#include <algorithm>

#include "base/run_monitor.hpp"
#include "model/graph.hpp"
#include "model/question.hpp"

namespace kinkbound {
namespace {

struct LayerNode {
  Index index;
  Index depth;
};

/// For each depth, the first node that every path passes through. In a graph with none, such as one
/// whose input skips to its output, the first node with units.
std::vector<LayerNode> layer_nodes(const std::vector<GraphNode>& nodes) {
  const std::vector<Index> last_reader = last_readers(nodes);
  std::vector<Index> depths(nodes.size());
  std::vector<LayerNode> cuts;
  std::vector<LayerNode> with_units;
  Index farthest_reader = last_reader[0];
  for (Index index = 1; index + 1 < std::ssize(nodes); ++index) {
    for (const GraphTerm& term : nodes[index].terms) {
      depths[index] = std::max(depths[index], depths[term.source]);
    }
    depths[index] += nodes[index].has_units() ? 1 : 0;
    const auto add_if_deeper = [&](std::vector<LayerNode>& layers) {
      if (depths[index] > (layers.empty() ? 0 : layers.back().depth)) {
        layers.push_back({index, depths[index]});
      }
    };
    add_if_deeper(with_units);
    if (farthest_reader <= index) {
      add_if_deeper(cuts);
    }
    farthest_reader = std::max(farthest_reader, last_reader[index]);
  }
  return cuts.empty() ? with_units : cuts;
}

Graph graph_up_to(const Graph& graph, Index node) {
  GraphBuilder builder(graph.inputs());
  const auto nodes = std::span(graph.nodes()).first(node + 1);
  return builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

}  // namespace

std::vector<LayerBracket> certify_layers(const Graph& graph, const CertifyOptions& options) {
  constexpr size_t kMostLayers = 32;
  checked_question(graph.inputs(), graph.outputs(), options.question);
  CertifyOptions own = options;
  own.question.output.reset();
  own.question.margin.reset();
  own.question.output_scale.resize(0);
  own.at_most.reset();
  own.certificate = false;
  RunMonitor monitor(options.run);
  const std::vector<LayerNode> layers = layer_nodes(graph.nodes());
  const size_t count = std::min(layers.size(), kMostLayers);
  std::vector<LayerBracket> brackets;
  for (size_t k = 0; k < count && !monitor.stopped(); ++k) {
    const auto [index, depth] = layers[(k + 1) * layers.size() / count - 1];
    const double left = options.time_limit - std::min(monitor.seconds(), options.time_limit);
    own.time_limit =
        options.time_limit > 0 ? left / static_cast<double>(count - k) : own.time_limit;
    const CertifyResult result = certify(graph_up_to(graph, index), own);
    const GraphNode& node = graph.nodes()[index];
    brackets.push_back(
        {depth, node.name, node.size(), result.bracket.lower(), result.bracket.upper()});
    if (result.status == Status::interrupted) {
      break;
    }
  }
  return brackets;
}

}  // namespace kinkbound
