#pragma once

#include <optional>
#include <utility>

#include "kinkbound/domain.hpp"

namespace kinkbound {

/// The same norm measures inputs and outputs.
enum class Norm { l2, linf, l1 };

/// How distance is measured on the sphere.
enum class Metric { chord, geodesic };

/// Which Lipschitz constant of a network is meant.
struct Question {
  Domain domain;
  Norm norm = Norm::l2;
  Metric metric = Metric::chord;
  /// One output, counted from 0. With neither this nor `margin`: all outputs together.
  std::optional<Index> output;
  /// The first output minus the second.
  std::optional<std::pair<Index, Index>> margin;
};

}  // namespace kinkbound
