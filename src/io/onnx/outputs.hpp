// Finds the tensor that a graph's outputs are about.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kinkbound::onnx {
class GraphProto;
}

namespace kinkbound::io {

struct MeantOutput {
  std::string name;
  /// The operators between it and the graph's output, which are left out.
  std::vector<std::string> head;
};

/// A classifier gives labels and probabilities of the same logits. Throws InputError for outputs
/// that have no such common source, unless `chosen` names a tensor.
MeantOutput meant_output(const onnx::GraphProto& graph, const std::filesystem::path& path,
                         const std::string& chosen);

}  // namespace kinkbound::io
