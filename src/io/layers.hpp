// Which named tensors make the two layers, in which order, and which way round.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/named_tensors.hpp"

namespace kinkbound::io {

/// A matrix PREFIX.weight or PREFIX.kernel, with its PREFIX.bias if there is one.
struct Layer {
  std::string prefix;
  std::string weight_name;
  Shape weight_shape;
  /// Empty if there is no bias.
  std::string bias_name;
  Shape bias_shape;
  /// Stored as inputs x outputs.
  bool transposed = false;

  [[nodiscard]] Index inputs() const { return weight_shape[transposed ? 0 : 1]; }
  [[nodiscard]] Index outputs() const { return weight_shape[transposed ? 1 : 0]; }
};

struct Layout {
  Layer hidden;
  Layer output;
  std::optional<Layer> skip;
};

/// Looks only at names and shapes, and adds to `assumptions` what these leave open.
Layout find_layout(const NamedTensors& file, const ReadOptions& options,
                   std::vector<std::string>& assumptions);

}  // namespace kinkbound::io
