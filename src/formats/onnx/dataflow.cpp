#include "formats/onnx/dataflow.hpp"

#include <algorithm>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/onnx/axes.hpp"
#include "formats/onnx/batch.hpp"
#include "formats/onnx/constants.hpp"
#include "formats/onnx/curve.hpp"
#include "formats/onnx/dialects.hpp"
#include "formats/onnx/elementwise.hpp"
#include "formats/onnx/stand_in.hpp"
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
  return std::ranges::all_of(tensor.constants(), [](double value) { return value < HUGE_VAL; }) &&
         std::ranges::count(tensor.constants(), -HUGE_VAL) > 0;
}

void make_masks_finite(std::vector<std::optional<Tensor>>& inputs, const Reading& reading) {
  const auto varying = std::ranges::find_if(
      inputs, [](const std::optional<Tensor>& input) { return input && !input->is_constant(); });
  for (std::optional<Tensor>& input : inputs) {
    if (varying != inputs.end() && input && input->is_constant() && is_mask(*input)) {
      require(!reading.multiplies_out(), "it adds -infinity");
      input = worked_out({*input, scalar(reading.graph->masked())},
                         [](Numbers x) { return x[0] == -HUGE_VAL ? x[1] : x[0]; });
    }
  }
}

}  // namespace

Dataflow::Dataflow(const Subgraph& subgraph, Reading reading, const GraphInputs& inputs,
                   shaped::Holding holds)
    : subgraph_(subgraph),
      inputs_(inputs),
      graph_(element_count(inputs.joined_shape()), {.holds = holds, .works_out_constants = true}),
      reading_(std::move(reading)),
      uses_(subgraph.uses) {
  reading_.graph = &graph_;
}

double Dataflow::constant_number() {
  const Tensor last = output();
  require(last.is_constant() && last.size() == 1, "it is not one constant");
  return last.constants()[0];
}

GraphModel Dataflow::model(bool cuts_batch) {
  const Tensor last = output();
  require(last.size() > 0, "the network has no outputs");
  const Shape shape = inputs_.joined_shape();
  GraphModel model = graph_.finish_whole(last, cuts_batch && shape.size() >= 2 ? shape[0] : 1);
  model.head.steps = last.head;
  for (std::string& sentence : std::exchange(model.assumptions, {})) {
    reading_.assume(std::move(sentence));
  }
  return reading_.added_to(std::move(model));
}

Tensor Dataflow::output() {
  std::vector<Tensor> parts = inputs_.cut_from(graph_);
  for (size_t k = 0; k < parts.size(); ++k) {
    keep(inputs_.parts[k].name, std::move(parts[k]));
  }
  for (const onnx::NodeProto* node : subgraph_.nodes) {
    settle_inputs(*node);
    graph_.name(node->name().empty() ? node->output(0) : node->name());
    reading_.at_end = subgraph_.at_end.contains(node);
    try {
      subgraph_.measuring.contains(node) ? measure_node(*node) : read_node(*node);
    } catch (const InputError& error) {
      refuse("{}: {}", node_text(*node), error.what());
    }
  }
  Tensor last = joined_outputs();
  live_.clear();
  return last;
}

Tensor Dataflow::joined_outputs() {
  std::vector<shaped::Tensor> outputs;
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
  Tensor joined(graph_.concatenate(outputs, 0), Element::f64);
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
    require_finite_values(tensor.constants(), "tensor " + in_quotes(name));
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
    const Shape order = transposed_axes(node);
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
  shaped::TensorGraph scratch(1,
                              {.holds = shaped::Holding::while_exact, .works_out_constants = true});
  Reading reading;
  reading.graph = &scratch;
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
    make_masks_finite(inputs, reading_);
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
