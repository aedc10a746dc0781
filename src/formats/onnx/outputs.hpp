// Finds the tensor that a graph's outputs are about.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kinkbound::onnx {
class GraphProto;
class NodeProto;
}  // namespace kinkbound::onnx

namespace kinkbound::io {

struct MeantOutput {
  std::string name;
  /// The operators between it and the graph's output, which are left out.
  std::vector<std::string> head;
  /// Those of them that are a Softmax or a LogSoftmax.
  std::vector<const onnx::NodeProto*> softmaxes{};
};

/// A classifier gives labels and probabilities of the same logits. Throws InputError for outputs
/// that have no such common source, unless `chosen` names a tensor.
MeantOutput meant_output(const onnx::GraphProto& graph, const std::filesystem::path& path,
                         const std::string& chosen);

}  // namespace kinkbound::io
