// Other spellings of the standard operators.
#pragma once

#include "formats/onnx/operators.hpp"

namespace kinkbound::onnx {
class GraphProto;
}

namespace kinkbound::io {

/// Replaces onnxruntime's FusedGemm and FusedConv by the nodes that they were made of.
void expand_fused_nodes(onnx::GraphProto& graph);

/// Reshapes the operands of a node of opset 6, so that it means the same under NumPy's rules.
void upgrade_from_opset_6(const Operator& op, Node& node);

}  // namespace kinkbound::io
