#include "formats/onnx/dataflow.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/onnx/assemble.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/batch.hpp"
#include "formats/onnx/curve.hpp"
#include "formats/onnx/dialects.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/fold.hpp"
#include "formats/onnx/stand_in.hpp"
#include "formats/onnx/steps.hpp"
#include "formats/onnx/stored_tensor.hpp"
#include "kinkbound_onnx.pb.h"
#include "lower/head.hpp"

namespace kinkbound::io {
namespace {

// Curves pass through operators that keep each element in its place.
bool keeps_curve(const Operator& op) { return is_elementwise(op) || op.role == Role::relabel; }

bool computes(const Operator& op) {
  return is_elementwise(op) || op.role == Role::layer || op.name.starts_with("Reduce") ||
         op.name == "CumSum";
}

// A mask holds -infinity. Constant operators move it about, until it is added to some scores.
bool carries_masks(const Operator& op, bool varies) {
  static const std::set<std::string_view> movers = {"Expand", "Trilu",  "Slice", "Transpose",
                                                    "Tile",   "Concat", "Gather"};
  return op.name == "Add" || op.name == "Where" ||
         (!varies && (op.role == Role::relabel || movers.contains(op.name)));
}

bool is_mask(const Tensor& tensor) {
  return std::ranges::all_of(tensor.values(), [](double value) { return value < HUGE_VAL; }) &&
         std::ranges::count(tensor.values(), -HUGE_VAL) > 0;
}

void make_masks_finite(std::vector<std::optional<Tensor>>& inputs) {
  const auto varying = std::ranges::find_if(
      inputs, [](const std::optional<Tensor>& input) { return input && !input->is_constant(); });
  for (std::optional<Tensor>& input : inputs) {
    if (varying != inputs.end() && input && input->is_constant() && is_mask(*input)) {
      StoredSteps* steps = varying->value_or(Tensor()).steps;
      require(steps != nullptr, "it adds -infinity");
      input = folded({*input, scalar(steps->graph.masked())},
                     [](Numbers x) { return x[0] == -HUGE_VAL ? x[1] : x[0]; });
    }
  }
}

}  // namespace

GraphModel Dataflow::folded(const GraphInputs& inputs) {
  const Shape shape = inputs.joined_shape();
  Tensor output = output_from(inputs, Tensor::variables(shape, inputs.parts[0].element, kInput));
  return assemble(std::move(output), std::move(reading_), shape);
}

double Dataflow::constant_number(const GraphInputs& inputs) {
  StoredSteps steps(element_count(inputs.joined_shape()));
  const Tensor output =
      output_from(inputs, steps.input(inputs.joined_shape(), inputs.parts[0].element));
  require(output.is_constant() && output.size() == 1, "it is not one constant");
  return output.values()[0];
}

GraphModel Dataflow::as_stored(const GraphInputs& inputs) {
  const Shape shape = inputs.joined_shape();
  StoredSteps steps(element_count(shape));
  const Tensor output = output_from(inputs, steps.input(shape, inputs.parts[0].element));
  require(output.size() > 0, "the network has no outputs");
  GraphModel model = steps.graph.finish_whole({output.shape, {}, steps.value_of(output)});
  model.head.steps = output.head;
  if (steps.rounded) {
    reading_.assume("some steps' constants, such as a normalisation's, are worked out in float64");
  }
  return reading_.added_to(std::move(model));
}

Tensor Dataflow::output_from(const GraphInputs& inputs, const Tensor& joined) {
  StoredSteps* steps = joined.steps;
  std::vector<Tensor> parts = inputs.cut_from(joined);
  for (size_t k = 0; k < parts.size(); ++k) {
    keep(inputs.parts[k].name, std::move(parts[k]));
  }
  for (const onnx::NodeProto* node : subgraph_.nodes) {
    settle_inputs(*node);
    if (steps != nullptr) {
      steps->rename(node->name().empty() ? node->output(0) : node->name());
    }
    reading_.at_end = subgraph_.at_end.contains(node);
    try {
      subgraph_.measuring.contains(node) ? measure_node(*node) : read_node(*node);
    } catch (const InputError& error) {
      refuse("{}: {}", node_text(*node), error.what());
    }
  }
  Tensor output = joined_outputs();
  live_.clear();
  return output;
}

Tensor Dataflow::joined_outputs() {
  std::vector<Tensor> outputs;
  std::vector<std::string> heads;
  for (const MeantOutput& meant : subgraph_.outputs) {
    Tensor output = settled(take(meant.name), reading_);
    auto softmax = meant.softmaxes.begin();
    for (const std::string& step : meant.head) {
      output.head.push_back(step);
      if (step.ends_with("Softmax")) {
        Node node(**softmax++, {}, reading_);
        output.head.back() = softmax_step(step, output.shape, softmax_axes(node, output.rank()));
      }
    }
    if (subgraph_.outputs.size() == 1) {
      return output;
    }
    for (const std::string& step : output.head) {
      require(subgraph_.with_heads,
              "one of the outputs ends in {}, which cannot be a layer: give `head` drop for the "
              "values before each output's head",
              step);
      if (std::ranges::count(heads, step) == 0) {
        heads.push_back(step);
      }
    }
    output_sizes_.push_back(output.size());
    outputs.push_back(reshaped(output, {output.size()}));
  }
  Tensor joined = concatenated(outputs, 0);
  joined.head = std::move(heads);
  return joined;
}

void Dataflow::keep(std::string_view name, Tensor tensor) {
  if (subgraph_.measured.contains(name)) {
    shapes_[name] = tensor.shape;
  }
  if (uses_.contains(name)) {
    live_[name] = std::move(tensor);
  }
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
  if (subgraph_.measuring.contains(&proto) || keeps_curve(subgraph_.operator_of(proto))) {
    return;
  }
  for (const std::string& name : proto.input()) {
    if (const auto found = live_.find(name); found != live_.end()) {
      settled(found->second, reading_);
    }
  }
}

Tensor Dataflow::operand(const std::string& name, const Operator& op, bool may_mask) {
  Tensor tensor = take(name);
  if (!tensor.head.empty() && op.role != Role::relabel && op.role != Role::head &&
      op.name != "Transpose") {
    refuse("it follows {}, which is read only as the last step", tensor.head.back());
  }
  if (tensor.is_constant() && !op.takes_infinity && !(may_mask && is_mask(tensor))) {
    require_finite_values(tensor.values(), "tensor " + in_quotes(name));
  }
  return keeps_curve(op) ? tensor : settled(tensor, reading_);
}

Tensor Dataflow::result_of(const Operator& op, const onnx::NodeProto& proto, Node& node) {
  if (reading_.opset < 7) {
    upgrade_from_opset_6(op, node);
  }
  Tensor result = is_elementwise(op) ? read_elementwise(op, node) : op.read(node);
  node.require_attributes_understood();
  if (!is_elementwise(op) && !result.is_constant()) {
    result.curve = node.input(0).curve;
    result.head = node.input(0).head;
  }
  if (op.name == "Transpose" && !result.head.empty()) {
    const Index rank = node.input(0).rank();
    const Shape order = node.integers("perm").value_or(progression(rank, rank - 1, -1));
    for (std::string& step : result.head) {
      step = transposed_step(step, node.input(0).shape, order);
    }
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
    const auto keeps = reading_.fixed_batch > 1 ? keeps_fixed_rows_apart : keeps_rows_apart;
    rows_stay_apart_ = rows_stay_apart_ && keeps(op, node, result, from_shape);
  } else if (from_shape || op.name == "Shape" || op.name == "Size") {
    from_shapes_.insert(proto.output().begin(), proto.output().end());
  }
}

void Dataflow::measure_node(const onnx::NodeProto& proto) {
  StoredSteps scratch(1);
  Reading reading;
  reading.opset = reading_.opset;
  reading.fixed_batch = reading_.fixed_batch;
  std::vector<std::optional<Tensor>> inputs(proto.input_size());
  for (int i = 0; i < proto.input_size(); ++i) {
    if (const auto found = shapes_.find(proto.input(i)); found != shapes_.end()) {
      inputs[i] = stand_in(found->second, scratch);
    } else if (!proto.input(i).empty()) {
      inputs[i] = settled(take(proto.input(i)), reading_);
    }
  }
  for (int i = 0; i < proto.output_size(); ++i) {
    Node node(proto, inputs, reading, i);
    if (subgraph_.measured.contains(proto.output(i))) {
      shapes_[proto.output(i)] = result_shape(operator_name(proto), node);
    } else if (!proto.output(i).empty() && uses_.contains(proto.output(i))) {
      live_[proto.output(i)] = result_of(subgraph_.operator_of(proto), proto, node);
    }
  }
}

void Dataflow::read_node(const onnx::NodeProto& proto) {
  const Operator& op = subgraph_.operator_of(proto);
  require(std::cmp_less_equal(proto.input_size(), op.max_inputs),
          "it has {} inputs, but takes at most {}", proto.input_size(), op.max_inputs);
  std::vector<std::optional<Tensor>> inputs(proto.input_size());
  const bool may_mask = carries_masks(op, subgraph_.varies(proto));
  for (int i = 0; i < proto.input_size(); ++i) {
    if (!proto.input(i).empty()) {
      inputs[i] = operand(proto.input(i), op, may_mask);
    }
  }
  if (may_mask) {
    make_masks_finite(inputs);
  }
  Node node(proto, std::move(inputs), reading_);
  for (int i = 0; i < proto.output_size(); ++i) {
    const std::string& name = proto.output(i);
    if (!name.empty() && (uses_.contains(name) || subgraph_.measured.contains(name))) {
      node.want_output(i);
      keep(name, result_of(op, proto, node));
    }
  }
}

}  // namespace kinkbound::io
