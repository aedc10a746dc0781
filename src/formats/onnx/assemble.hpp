#pragma once

#include "formats/onnx/node.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io {

/// The network whose outputs are `output`. If the input's first axis is a fixed batch, and the
/// graph does the same to each of its rows, this is the network for one row.
GraphModel assemble(Tensor output, Reading reading, const Shape& input_shape);

}  // namespace kinkbound::io
