// Several tensors as a network's one vector of inputs or of outputs.
#pragma once

#include <string>
#include <vector>

#include "lower/elements.hpp"

namespace kinkbound::io {

/// The names in `graph_output`, which has commas between them. An empty text is one empty name.
std::vector<std::string> output_list(const std::string& text);

/// NAME[0], NAME[1] and so on for each tensor in turn, or NAME alone for one number. None for a
/// single tensor, whose name would not tell its entries apart.
std::vector<std::string> entry_names(const std::vector<std::string>& tensors, const Shape& sizes);

}  // namespace kinkbound::io
