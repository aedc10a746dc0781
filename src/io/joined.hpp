// Several tensors as a network's one vector of inputs or of outputs.
#pragma once

#include <string>
#include <vector>

namespace kinkbound::io {

/// The names in `graph_output`, which has commas between them. An empty text is one empty name.
std::vector<std::string> output_list(const std::string& text);

}  // namespace kinkbound::io
