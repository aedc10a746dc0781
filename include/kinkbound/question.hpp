#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "kinkbound/domain.hpp"

namespace kinkbound {

enum class Norm { l2, linf, l1 };

/// How distance is measured on the sphere.
enum class Metric { chord, geodesic };

/// Which Lipschitz constant of a network is meant.
struct Question {
  Domain domain;
  /// Measures inputs, and outputs too unless `output_norm` is set.
  Norm norm = Norm::l2;
  Metric metric = Metric::chord;
  /// One output, counted from 0. With neither this nor `margin`: all outputs together.
  std::optional<Index> output;
  /// The first output minus the second.
  std::optional<std::pair<Index, Index>> margin;
  std::optional<Norm> output_norm{};
  /// Each coordinate is measured in multiples of its scale. Empty: all are 1. There is one for
  /// every input or output of the network, whichever of them the question picks.
  Vector input_scale{};
  Vector output_scale{};
  /// Only these inputs may differ between two points, while all range over the domain. Empty: all.
  std::vector<Index> inputs{};
};

}  // namespace kinkbound
