// Which named tensors make the two layers, in which order, and which way round.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/named_layers.hpp"

namespace kinkbound::io {

struct Layout {
  Layer hidden;
  Layer output;
  std::optional<Layer> skip;
};

/// Looks only at names and shapes, and adds to `assumptions` what these leave open.
Layout find_layout(const NamedTensors& file, const ReadOptions& options,
                   std::vector<std::string>& assumptions);

/// The neighbouring layers that fit together, as part of a message.
std::string candidate_pairs(const std::vector<Layer>& layers);

}  // namespace kinkbound::io
