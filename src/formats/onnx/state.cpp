#include "formats/onnx/state.hpp"

#include <algorithm>
#include <set>

#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

bool may_have_one_shape(const onnx::ValueInfoProto& first, const onnx::ValueInfoProto& second) {
  const auto may_agree = [](const auto& one, const auto& other) {
    return one.dim_value() == other.dim_value() ||
           std::min(one.dim_value(), other.dim_value()) <= 0;
  };
  return std::ranges::equal(first.type().tensor_type().shape().dim(),
                            second.type().tensor_type().shape().dim(), may_agree);
}

}  // namespace

StateTensors state_tensors(const onnx::GraphProto& graph, const ReadOptions& options) {
  const auto recurs = [](const onnx::NodeProto& node) {
    return node.op_type() == "LSTM" || node.op_type() == "GRU" || node.op_type() == "RNN";
  };
  if (graph.output_size() < 2 || (!options.graph_output.empty() && options.state.empty() &&
                                  std::ranges::none_of(graph.node(), recurs))) {
    return {};
  }
  std::set<std::string_view> stored;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    stored.insert(tensor.name());
  }
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name())) {
      inputs.push_back(&input);
    }
  }
  StateTensors state;
  for (int last = graph.output_size() - 1;
       last > 0 && inputs.size() > 1 && may_have_one_shape(*inputs.back(), graph.output(last));
       --last, inputs.pop_back()) {
    state.inputs.insert(state.inputs.begin(), inputs.back()->name());
    state.outputs.insert(state.outputs.begin(), graph.output(last).name());
  }
  return state;
}

}  // namespace kinkbound::io
