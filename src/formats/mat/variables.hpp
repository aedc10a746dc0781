// A MATLAB file's variables by their full names, and what the layouts of networks share.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/mat/array.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

/// Structs are opened, so that names are such as "W", "net.W" and "layers(2).W".
using MatVariables = std::map<std::string, const MatArray*>;
MatVariables mat_variables(const MatFile& file);

/// The last part of a full name, in lower case.
std::string mat_leaf(std::string_view name);

/// Refuses all but real numbers. The result points to `array`.
LazyTensor mat_tensor(const MatArray& array, std::string_view name);
/// Drops the axes of length 1 from a row or column.
LazyTensor as_mat_bias(LazyTensor tensor);

void note_unused_mat_variables(const MatVariables& unused, Notes& notes);

/// The layouts of LipSDP and NNV: one variable lists all weights, and another all biases.
std::optional<GraphModel> model_from_mat_lists(MatVariables variables, const ModelRequest& request);

}  // namespace kinkbound::io
