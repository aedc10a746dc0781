// Follows the dataflow of an ONNX graph from its input to its output.
#pragma once

#include "formats/onnx/inputs.hpp"

namespace kinkbound::io {

/// One pass over the nodes. It holds the tensors that some node still has to read.
class Dataflow {
 public:
  Dataflow(const Subgraph& subgraph, Reading reading)
      : subgraph_(subgraph), reading_(std::move(reading)), uses_(subgraph.uses) {}

  /// The two-layer network, with all linear steps multiplied out. Throws InputError for any other.
  GraphModel folded(const GraphInputs& inputs);
  /// The graph, with its linear steps as stored.
  GraphModel as_stored(const GraphInputs& inputs);
  /// The value of an output that depends on no more than shapes. Throws InputError for any other.
  double constant_number(const GraphInputs& inputs);

  /// After a pass: whether every node is seen to keep the rows of the first axis apart.
  [[nodiscard]] bool rows_stay_apart() const { return rows_stay_apart_; }
  [[nodiscard]] bool made_large_product() const { return reading_.products.used; }
  /// Of each output, if several are joined.
  [[nodiscard]] const Shape& output_sizes() const { return output_sizes_; }

 private:
  Tensor output_from(const GraphInputs& inputs, const Tensor& joined);
  Tensor joined_outputs();
  void keep(std::string_view name, Tensor tensor);
  Tensor take(const std::string& name);
  void settle_inputs(const onnx::NodeProto& proto);
  Tensor operand(const std::string& name, const Operator& op, bool may_mask);
  Tensor result_of(const Operator& op, const onnx::NodeProto& proto, Node& node);
  void follow_batch(const Operator& op, const onnx::NodeProto& proto, Node& node,
                    const Tensor& result);
  void measure_node(const onnx::NodeProto& proto);
  void read_node(const onnx::NodeProto& proto);

  const Subgraph& subgraph_;
  Reading reading_;
  ByName<Tensor> live_;
  ByName<Index> uses_;
  /// Of the tensors that the subgraph has as `measured`.
  ByName<Shape> shapes_;
  /// The constants that may depend on the length of the first axis.
  std::set<std::string_view> from_shapes_;
  Shape output_sizes_;
  bool rows_stay_apart_ = true;
};

}  // namespace kinkbound::io
