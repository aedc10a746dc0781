// Which named tensors make the layers, in which order, and which way round.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/weights/named_layers.hpp"

namespace kinkbound::io {

struct Layout {
  /// From the input to the output. There is at least one.
  std::vector<Layer> layers;
  std::optional<Layer> skip;
};

/// Looks only at names and shapes, and notes what these leave open.
Layout find_layout(const NamedTensors& file, const ModelRequest& request, Notes& notes);

/// As --layers would name them, in quotes.
std::string chain_text(const std::vector<Layer>& layers, std::string_view suffix = "");

/// The neighbouring layers that fit together, as part of a message.
std::string candidate_pairs(const std::vector<Layer>& layers);

}  // namespace kinkbound::io
