#include "io/onnx/dataflow.hpp"

#include <algorithm>

#include "io/file.hpp"
#include "io/onnx/assemble.hpp"
#include "io/onnx/batch.hpp"
#include "io/onnx/curve.hpp"
#include "io/onnx/dialects.hpp"
#include "io/onnx/fold.hpp"
#include "io/onnx/steps.hpp"
#include "io/onnx/stored_tensor.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

// Curves pass through operators that keep each element in its place.
bool keeps_curve(const Operator& op) { return is_elementwise(op) || op.role == Role::relabel; }

bool computes(const Operator& op) {
  return is_elementwise(op) || op.role == Role::layer || op.name.starts_with("Reduce") ||
         op.name == "CumSum";
}

}  // namespace

GraphModel Dataflow::folded(const Shape& shape, Element element) {
  Tensor output = output_from(Tensor::variables(shape, element, kInput));
  return assemble(std::move(output), std::move(reading_), shape);
}

GraphModel Dataflow::as_stored(const Shape& shape, Element element) {
  StoredSteps steps(element_count(shape));
  const Tensor output = output_from(steps.input(shape, element));
  require(output.size() > 0, "the network has no outputs");
  GraphModel model(steps.builder.finish(steps.value_of(output)));
  model.head.steps = output.head;
  if (steps.rounded) {
    reading_.assume("some steps' constants, such as a normalisation's, are worked out in float64");
  }
  return reading_.added_to(std::move(model));
}

Tensor Dataflow::output_from(Tensor input) {
  StoredSteps* steps = input.steps;
  live_[subgraph_.input->name()] = std::move(input);
  for (const onnx::NodeProto* node : subgraph_.nodes) {
    settle_inputs(*node);
    if (steps != nullptr) {
      steps->builder.name(node->name().empty() ? node->output(0) : node->name());
    }
    reading_.at_end = subgraph_.at_end.contains(node);
    try {
      read_node(*node);
    } catch (const InputError& error) {
      refuse("{}: {}", node_text(*node), error.what());
    }
  }
  const MeantOutput& meant = subgraph_.output;
  Tensor output = settled(take(meant.name), reading_);
  output.head.insert(output.head.end(), meant.head.begin(), meant.head.end());
  live_.clear();
  return output;
}

Tensor Dataflow::take(const std::string& name) {
  if (!live_.contains(name)) {
    const auto stored = subgraph_.stored.find(name);
    require(stored != subgraph_.stored.end(),
            "the tensor {} is neither an initializer nor the output of an earlier node: the graph "
            "has a cycle, or is out of order or incomplete",
            in_quotes(name));
    live_[name] = std::visit(
        [&](const auto* proto) { return stored_tensor(*proto, reading_.path); }, stored->second);
  }
  if (--uses_[name] == 0) {
    return std::move(live_.extract(name).mapped());
  }
  share(live_[name], reading_);
  return live_[name];
}

// Done first, so that a curve that is no activation is refused in the name of its own node.
void Dataflow::settle_inputs(const onnx::NodeProto& proto) {
  if (keeps_curve(*find_operator(operator_name(proto)))) {
    return;
  }
  for (const std::string& name : proto.input()) {
    if (const auto found = live_.find(name); found != live_.end()) {
      settled(found->second, reading_);
    }
  }
}

Tensor Dataflow::operand(const std::string& name, const Operator& op) {
  Tensor tensor = take(name);
  if (!tensor.head.empty() && op.role != Role::relabel && op.role != Role::head &&
      op.name != "Transpose") {
    refuse("it follows {}, which is read only as the last step", tensor.head.back());
  }
  if (tensor.is_constant() && !op.takes_infinity) {
    require_finite_values(tensor.values(), "tensor " + in_quotes(name));
  }
  return keeps_curve(op) ? tensor : settled(tensor, reading_);
}

Tensor Dataflow::result_of(const Operator& op, const onnx::NodeProto& proto, Node& node) {
  if (reading_.opset < 7) {
    upgrade_from_opset_6(op, node);
  }
  Tensor result = op.read(node);
  node.require_attributes_understood();
  if (!is_elementwise(op) && !result.is_constant()) {
    result.curve = node.input(0).curve;
    result.head = node.input(0).head;
  }
  if (computes(op)) {
    require_no_overflow(result);
  }
  if (subgraph_.before_jumps.contains(&proto)) {
    round_as_runtime(op.name, result);
  }
  follow_batch(op, proto, node, result);
  return result;
}

void Dataflow::follow_batch(const Operator& op, const onnx::NodeProto& proto, Node& node,
                            const Tensor& result) {
  const bool from_shape = std::ranges::any_of(
      proto.input(), [&](const std::string& name) { return from_shapes_.contains(name); });
  if (!result.is_constant()) {
    rows_stay_apart_ = rows_stay_apart_ && keeps_rows_apart(op, node, result, from_shape);
  } else if (from_shape || op.name == "Shape" || op.name == "Size") {
    from_shapes_.insert(proto.output().begin(), proto.output().end());
  }
}

void Dataflow::read_node(const onnx::NodeProto& proto) {
  const Operator& op = *find_operator(operator_name(proto));
  require(std::cmp_less_equal(proto.input_size(), op.max_inputs),
          "it has {} inputs, but takes at most {}", proto.input_size(), op.max_inputs);
  std::vector<std::optional<Tensor>> inputs(proto.input_size());
  for (int i = 0; i < proto.input_size(); ++i) {
    if (!proto.input(i).empty()) {
      inputs[i] = operand(proto.input(i), op);
    }
  }
  for (int i = 0; i < proto.output_size(); ++i) {
    if (!proto.output(i).empty() && uses_.contains(proto.output(i))) {
      Node node(proto, inputs, reading_, i);
      live_[proto.output(i)] = result_of(op, proto, node);
    }
  }
}

}  // namespace kinkbound::io
