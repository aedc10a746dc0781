// Finds the shape of a tensor whose values nothing reads, whatever function of the input it is.
#pragma once

#include "formats/onnx/node.hpp"

namespace kinkbound::io {

/// A tensor that depends on the input in no known way. `graph` is for such tensors alone.
Tensor stand_in(Shape shape, shaped::TensorGraph& graph);

/// Whether `result_shape` knows the operator.
bool has_shape_rule(std::string_view name);
/// The node's inputs are constants and stand-ins.
Shape result_shape(std::string_view name, Node& node);

}  // namespace kinkbound::io
