// What an operator sees of the graph.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/tensor.hpp"
#include "lower/tensor_graph.hpp"

namespace kinkbound::onnx {
class AttributeProto;
class NodeProto;
}  // namespace kinkbound::onnx

namespace kinkbound::io {

bool is_standard_domain(const std::string& domain);
/// NAME, or DOMAIN.NAME outside the standard domain.
std::string operator_name(const onnx::NodeProto& node);
/// "node 'name' (operator 'Relu')". The node has an output.
std::string node_text(const onnx::NodeProto& node);

/// What is gathered on the way through a graph.
struct Reading : Notes {
  std::filesystem::path path;
  /// The version of the standard operators.
  Index opset = 0;
  /// The length of the file's batch, if only one row of it is read.
  Index fixed_batch = 1;
  /// That of the pass that is under way.
  shaped::TensorGraph* graph = nullptr;
  /// Whether only heads and changes of shape follow the node that is being read.
  bool at_end = false;

  [[nodiscard]] bool multiplies_out() const { return graph->style().multiplies_out(); }
};

class Node {
 public:
  /// An input that the node leaves out is empty.
  Node(const onnx::NodeProto& proto, std::vector<std::optional<Tensor>> inputs, Reading& reading,
       size_t output_index = 0);

  [[nodiscard]] const std::string& op() const;
  /// Its own, or else its first output's.
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::string description() const;
  [[nodiscard]] Reading& reading() const { return reading_; }
  [[nodiscard]] shaped::TensorGraph& graph() const { return *reading_.graph; }
  /// With the type of the first input.
  [[nodiscard]] Tensor result(shaped::Tensor values) const;
  /// Those entries of the first input.
  [[nodiscard]] Tensor selected(shaped::Selection selection) const;

  /// The operator is read once for each output that is used. One that never asks which is wanted
  /// has only its first output read.
  size_t output_index();
  void want_output(size_t index);
  [[nodiscard]] size_t output_count() const;

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has_input(size_t i) const { return i < inputs_.size() && inputs_[i]; }
  [[nodiscard]] const Tensor& input(size_t i) const;
  [[nodiscard]] const Tensor& constant(size_t i) const;
  /// An input for an operator that is not affine: it has entries, and is a node or a constant.
  [[nodiscard]] shaped::Tensor operand(size_t i) const;
  /// A scalar of `absent` for one that the node leaves out.
  [[nodiscard]] shaped::Tensor operand(size_t i, double absent) const;
  [[nodiscard]] double constant_number(size_t i) const;
  [[nodiscard]] Shape constant_integers(size_t i) const;

  void replace_input(size_t i, Tensor tensor) { inputs_.at(i) = std::move(tensor); }

  // Attributes. Asking for one marks it as understood.
  std::optional<double> real(std::string_view name);
  std::optional<Index> integer(std::string_view name);
  std::optional<std::string> text(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  std::optional<std::vector<double>> reals(std::string_view name);
  std::optional<Shape> integers(std::string_view name);
  std::optional<Tensor> tensor(std::string_view name);
  /// For an attribute that cannot change the function.
  void ignore(std::string_view name) { understood_.emplace(name); }
  /// An attribute that nothing asked for may change the function, so it is refused.
  void require_attributes_understood() const;

  /// For an operator that makes all its outputs at once, to keep them until they are wanted.
  std::vector<Tensor> all_outputs;

 private:
  const onnx::AttributeProto* attribute(std::string_view name, int type);

  const onnx::NodeProto& proto_;
  std::vector<std::optional<Tensor>> inputs_;
  Reading& reading_;
  std::set<std::string> understood_;
  size_t output_index_;
  bool output_understood_;
};

/// Those that a Softmax or LogSoftmax takes together.
Shape softmax_axes(Node& node, Index rank);

inline Index checked_axis(Index axis, Index rank) {
  return static_cast<Index>(shaped::checked_axis(axis, std::max<Index>(rank, 0)));
}

}  // namespace kinkbound::io
