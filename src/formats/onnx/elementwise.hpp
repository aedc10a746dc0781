// An elementwise operator is first read as a step of an activation: see curve.hpp. Where the steps
// make none, it is read by itself, as a product or an elementary function.
#pragma once

#include "formats/onnx/operators.hpp"

namespace kinkbound::io {

Tensor read_elementwise(const Operator& op, Node& node);

}  // namespace kinkbound::io
