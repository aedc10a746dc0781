// The part of a graph that the output depends on, and what can be seen of it without any values.
#pragma once

#include <set>
#include <unordered_map>
#include <unordered_set>
#include <variant>

#include "formats/onnx/operators.hpp"
#include "formats/onnx/outputs.hpp"

namespace kinkbound::onnx {
class SparseTensorProto;
class TensorProto;
class ValueInfoProto;
}  // namespace kinkbound::onnx

namespace kinkbound::io {

template <typename Value>
using ByName = std::unordered_map<std::string_view, Value>;
using Initializer = std::variant<const onnx::TensorProto*, const onnx::SparseTensorProto*>;

using NameSet = std::unordered_set<std::string_view>;

bool reads_only_the_shape(const onnx::NodeProto& node);

/// What is wanted of a graph.
struct Targets {
  std::vector<MeantOutput> outputs;
  /// Otherwise a last activation or softmax is a layer.
  bool with_heads = true;
  /// Whether only a shape is worked out where only a shape is read.
  bool shapes_apart = false;
  /// The last inputs, if the last outputs are their next values.
  std::vector<std::string> state_inputs{};
};

/// Points into the graph.
struct Subgraph : Targets {
  /// Refuses operators that are not read.
  Subgraph(const onnx::GraphProto& graph, Targets targets);
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  /// False if some path meets an activation and then weights twice, or meets a `joint` operator.
  [[nodiscard]] bool may_have_two_layers() const;
  [[nodiscard]] bool has_windows() const;
  /// The most entries of an initializer that a Gemm or MatMul applies to the input.
  [[nodiscard]] Index largest_stored_matrix() const;
  [[nodiscard]] bool varies(const onnx::NodeProto& node) const;
  /// Not for a node that is `only_measured`.
  [[nodiscard]] const Operator& operator_of(const onnx::NodeProto& node) const;

  /// Those that are read, in the file's order.
  std::vector<const onnx::ValueInfoProto*> inputs;
  ByName<Initializer> stored;
  /// In order.
  std::vector<const onnx::NodeProto*> nodes;
  /// How many times each tensor's values are read.
  ByName<Index> uses;
  /// The tensors that depend on the inputs.
  NameSet varying;
  /// With `shapes_apart`: those of them whose shape is read, the nodes that read no more than that,
  /// and the ones among these whose own results are only measured in turn.
  NameSet measured;
  std::set<const onnx::NodeProto*> measuring;
  std::set<const onnx::NodeProto*> only_measured;
  /// The nodes that only heads and changes of shape follow.
  std::set<const onnx::NodeProto*> at_end;
  /// The nodes on constants whose results reach a Floor, a comparison or another jump. There the
  /// last bit can matter, so they must round as the runtime does.
  std::set<const onnx::NodeProto*> before_jumps;
};

}  // namespace kinkbound::io
