// The formats that hold dense layers, one after another.
#pragma once

#include <string>
#include <vector>

#include "kinkbound/graph.hpp"

namespace kinkbound::io {

struct DenseLayer {
  std::string name;
  Matrix weight;
  Vector bias;
  /// Empty for the last layer.
  std::vector<Activation> activations{};
};

/// `skip`, if not empty, maps the input straight to the output. One or two layers become a Network.
Graph chain_graph(std::vector<DenseLayer> layers, Matrix skip = {});

}  // namespace kinkbound::io
