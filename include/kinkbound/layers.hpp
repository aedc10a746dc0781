#pragma once

#include <string>
#include <vector>

#include "kinkbound/certify.hpp"

namespace kinkbound {

/// A proved bracket for the network up to one hidden layer, with that layer's values as outputs.
struct LayerBracket {
  /// The most activations on a path from the input to these values.
  Index depth;
  /// As the model file calls the layer. May be empty.
  std::string name;
  Index width;
  double lower;
  double upper;
};

/// Brackets the network up to each hidden layer, on the question's domain and in its norms. What
/// the question says of single outputs and their scales plays no part, nor do `at_most` and
/// `certificate`. The layers share the time limit. A residual block counts as one layer, and of
/// more than 32 layers an even choice is taken. If `run.stop` ends it, the later ones are missing.
std::vector<LayerBracket> certify_layers(const Graph& graph, const CertifyOptions& options = {});

}  // namespace kinkbound
