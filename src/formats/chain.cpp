#include "formats/chain.hpp"

namespace kinkbound::io {

Graph chain_graph(std::vector<DenseLayer> layers, Matrix skip) {
  DenseLayer& first = layers.front();
  DenseLayer& last = layers.back();
  const Index inputs = first.weight.cols();
  if (layers.size() == 1 && skip.size() == 0) {
    return Graph(Network{Matrix(0, inputs), Vector(), Matrix(last.weight.rows(), 0),
                         std::move(last.bias), std::move(last.weight)});
  }
  if (layers.size() == 2) {
    return Graph(Network{std::move(first.weight), std::move(first.bias), std::move(last.weight),
                         std::move(last.bias), std::move(skip), std::move(first.activations)});
  }
  GraphBuilder builder(inputs);
  GraphBuilder::Value value = GraphBuilder::input();
  for (DenseLayer& layer : layers) {
    builder.name(layer.name);
    value = builder.dense(value, std::move(layer.weight), std::move(layer.bias));
    if (!layer.activations.empty()) {
      value = builder.activate(value, std::move(layer.activations));
    }
  }
  if (skip.size() > 0) {
    value = builder.add(value, builder.dense(GraphBuilder::input(), std::move(skip)));
  }
  return builder.finish(value);
}

}  // namespace kinkbound::io
