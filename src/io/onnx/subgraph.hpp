// The part of a graph that the output depends on, and what can be seen of it without any values.
#pragma once

#include <set>
#include <unordered_map>
#include <variant>

#include "io/onnx/node.hpp"
#include "io/onnx/outputs.hpp"

namespace kinkbound::onnx {
class SparseTensorProto;
class TensorProto;
class ValueInfoProto;
}  // namespace kinkbound::onnx

namespace kinkbound::io {

template <typename Value>
using ByName = std::unordered_map<std::string_view, Value>;
using Initializer = std::variant<const onnx::TensorProto*, const onnx::SparseTensorProto*>;

/// Points into the graph.
struct Subgraph {
  /// Refuses operators that are not read, and any number of inputs but one.
  Subgraph(const onnx::GraphProto& graph, const std::filesystem::path& path,
           const std::string& chosen_output);
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  /// False if some path meets an activation and then weights twice, or if the graph sorts.
  [[nodiscard]] bool may_fold() const;
  [[nodiscard]] bool has_convolution() const;

  MeantOutput output;
  const onnx::ValueInfoProto* input = nullptr;
  ByName<Initializer> stored;
  /// In order.
  std::vector<const onnx::NodeProto*> nodes;
  /// How many times each tensor is read.
  ByName<Index> uses;
  /// The nodes that only heads and changes of shape follow.
  std::set<const onnx::NodeProto*> at_end;
  /// The nodes on constants whose results reach a Floor, a comparison or another jump. There the
  /// last bit can matter, so they must round as the runtime does.
  std::set<const onnx::NodeProto*> before_jumps;
};

}  // namespace kinkbound::io
