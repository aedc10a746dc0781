// A network without the activations that act on each input, or on each output, apart: its clips,
// and heads such as tanh.
//
// Where a clip holds, the slope is exactly 0, so no bound with any rounding in it shows that the
// slope keeps its sign. The core's slope can keep clear of 0, and the network's slope is the core's
// times those of the two ends.
#pragma once

#include <optional>

#include "kinkbound/domain.hpp"
#include "model/graph.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

struct GainCore {
  /// Its input j depends on the network's input j alone, and the network's output i on its output
  /// i.
  Graph graph;
  /// Holds its inputs throughout the network's domain.
  Domain domain;
  /// The slopes of its inputs in the network's, and of the network's outputs in its own.
  std::vector<Interval> input_slopes;
  std::vector<Interval> output_slopes;
};

/// None if there is nothing to take off. `domain` is written out, and is not the sphere.
/// Certificates name the core by its bits, so these steps are part of their format.
std::optional<GainCore> gain_core(const Graph& graph, const Domain& domain);

}  // namespace kinkbound::proof
