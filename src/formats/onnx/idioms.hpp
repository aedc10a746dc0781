// Runs of nodes that only guard against rounding, and in real numbers equal one of their own nodes.
#pragma once

#include <filesystem>

namespace kinkbound::onnx {
class GraphProto;
}

namespace kinkbound::io {

/// Replaces the ends of Kahan's formulas for exp(x) - 1 and log(1 + x), as jax2onnx writes them, by
/// an Identity of the plain formula. `path` locates external data.
void skip_rounding_guards(onnx::GraphProto& graph, const std::filesystem::path& path);

}  // namespace kinkbound::io
