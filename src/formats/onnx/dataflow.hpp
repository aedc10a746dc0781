// Follows the dataflow of an ONNX graph from its input to its output.
#pragma once

#include "formats/onnx/inputs.hpp"

namespace kinkbound::io {

/// One pass over the nodes. It holds the tensors that some node still has to read.
class Dataflow {
 public:
  Dataflow(const Subgraph& subgraph, Reading reading, const GraphInputs& inputs,
           shaped::Holding holds = shaped::Holding::while_exact);

  /// With `cuts_batch`, for one row if the graph treats all rows of a fixed first axis alike.
  GraphModel model(bool cuts_batch);
  /// The value of an output that depends on no more than shapes. Throws InputError for any other.
  double constant_number();

  /// After a pass: whether every node is seen to keep the rows of the first axis apart.
  [[nodiscard]] bool rows_stay_apart() const { return rows_stay_apart_; }
  [[nodiscard]] shaped::LargeProducts& large_products() { return graph_.large_products(); }
  /// Of each output, if several are joined.
  [[nodiscard]] const Shape& output_sizes() const { return output_sizes_; }

 private:
  Tensor output();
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
  const GraphInputs& inputs_;
  shaped::TensorGraph graph_;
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
