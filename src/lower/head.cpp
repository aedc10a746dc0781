#include "lower/head.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/lower_case.hpp"
#include "base/printable.hpp"
#include "base/require.hpp"
#include "lower/selection.hpp"
#include "model/graph.hpp"

namespace kinkbound::io {
namespace {

/// It acts on groups of `count` outputs that lie `stride` apart.
struct SoftmaxStep {
  std::string name;
  bool logarithm;
  /// Empty for all outputs.
  std::optional<Index> count;
  Index stride;
};

std::optional<SoftmaxStep> as_softmax(std::string_view step) {
  const size_t first = step.find(':');
  const size_t second = step.rfind(':');
  const std::string name(step.substr(0, first));
  const std::string key = lower_case(name);
  if (key != "softmax" && key != "logsoftmax" && key != "log_softmax") {
    return std::nullopt;
  }
  SoftmaxStep found{name, key != "softmax", std::nullopt, 1};
  if (first < second) {
    found.count = parse_number<Index>(step.substr(first + 1, second - first - 1)).value_or(0);
    found.stride = parse_number<Index>(step.substr(second + 1)).value_or(0);
  }
  return found;
}

// The name of the activation whose values are the outputs as they stand, if it can be a head.
std::optional<std::string> bare_last_activation(const Graph& graph) {
  const std::vector<GraphNode>& nodes = graph.nodes();
  const GraphNode& output = nodes.back();
  if (output.terms.size() != 1 || !output.bias.isZero(0) ||
      output.terms[0].step.kind() != LinearOperator::Kind::identity) {
    return std::nullopt;
  }
  const GraphNode& last = nodes[nodes.size() - 2];
  if (last.coupling()) {
    const auto* softmax = std::get_if<Softmax>(&last.coupling()->rule);
    return softmax != nullptr ? std::optional(softmax_step(
                                    "softmax", {last.size() / softmax->group, softmax->group}, {1}))
                              : std::nullopt;
  }
  const std::string name = last.activations().size() == 1 ? last.activations()[0].name() : "";
  const bool is_head = name == "relu" || name == "tanh" || name == "sigmoid";
  return is_head && graph.depth() >= 2 ? std::optional(name) : std::nullopt;
}

void cut_at_last_activation(Graph& graph) {
  std::vector<GraphNode> nodes = graph.nodes();
  while (!nodes.back().has_units()) {
    nodes.pop_back();
  }
  nodes.back().rule = {};
  GraphBuilder builder(graph.inputs());
  graph = builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

// The outputs as [blocks, count, stride]. Empty if the groups do not fit, as along a batch.
Shape softmax_shape(const SoftmaxStep& step, Index outputs) {
  const Index count = step.count.value_or(outputs);
  const bool fits = count > 1 && count <= outputs && step.stride > 0 && step.stride <= outputs &&
                    outputs % (count * step.stride) == 0;
  return fits ? Shape{outputs / count / step.stride, count, step.stride} : Shape();
}

// With the last two axes of `shape` swapped.
GraphBuilder::Value swapped(GraphBuilder& builder, GraphBuilder::Value x, const Shape& shape) {
  const shaped::Places places = shaped::transposition(shape, {0, 2, 1}).places;
  return std::ranges::is_sorted(places)
             ? x
             : builder.apply(x, LinearOperator::gather(places, std::ssize(places)));
}

// Undoes `with_head` for one step.
void cut_step(Graph& graph, const std::string& step) {
  const Index outputs = graph.outputs();
  cut_at_last_activation(graph);
  if (const std::optional<SoftmaxStep> softmax = as_softmax(step); softmax && softmax->stride > 1) {
    const Shape shape = softmax_shape(*softmax, outputs);
    GraphBuilder builder(graph.inputs());
    const GraphBuilder::Value grouped = append_graph(builder, GraphBuilder::input(), graph);
    graph = builder.finish(swapped(builder, grouped, {shape[0], shape[2], shape[1]}));
  }
}

bool can_be_layer(const std::string& step, Index outputs) {
  if (const std::optional<SoftmaxStep> softmax = as_softmax(step)) {
    return !softmax_shape(*softmax, outputs).empty();
  }
  try {
    Activation::named(step);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// ZipMap only labels the outputs.
bool can_be_layers(const GraphModel& model) {
  return std::ranges::all_of(model.head.steps, [&](const std::string& step) {
    return step == "ZipMap" || can_be_layer(step, model.graph.outputs());
  });
}

std::string step_names(const Head& head) {
  std::vector<std::string> names;
  for (const std::string& step : head.steps) {
    const std::optional<SoftmaxStep> softmax = as_softmax(step);
    names.push_back(softmax ? softmax->name : step);
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

Graph with_complement(const Graph& graph) {
  require(graph.outputs() == 1,
          "the final step from p to (1 - p, p) is read only for one p: give `head` drop");
  GraphBuilder builder(graph.inputs());
  const GraphBuilder::Value p = append_graph(builder, GraphBuilder::input(), graph);
  return builder.finish(builder.dense(p, Matrix{{-1.0}, {1.0}}, Vector::Unit(2, 0)));
}

void keep_head(GraphModel& model) {
  require(can_be_layers(model),
          "the model ends in {}, which cannot be a layer here: give `head` drop for the values "
          "before it",
          printable(head_name(model.head)));
  std::erase(model.head.steps, "ZipMap");
  if (!model.head.steps.empty()) {
    model.graph = with_head(model.graph, model.head.steps);
    model.head.kept = true;
  }
}

}  // namespace

std::string softmax_step(const std::string& name, const Shape& shape, const Shape& axes) {
  std::vector<bool> marked(shape.size());
  for (const Index axis : axes) {
    marked[shaped::checked_axis(axis, shape.size())] = true;
  }
  Index count = 1;
  Index stride = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (marked[axis]) {
      // Its axes must be neighbours, and a first one of length 1 may stand for a batch.
      const bool is_batch = axis == 0 && shape.size() > 1 && shape[0] == 1;
      count *= stride > 1 || is_batch ? 0 : shape[axis];
    } else if (count > 1) {
      stride *= shape[axis];
    }
  }
  // The outputs may yet be cut down to one row of a longer batch.
  const bool is_whole = count == element_count(shape) && (shape.size() < 2 || shape[0] == 1);
  return is_whole ? name : fmt::format("{}:{}:{}", name, count, stride);
}

std::string transposed_step(const std::string& step, const Shape& shape, const Shape& order) {
  const std::optional<SoftmaxStep> softmax = as_softmax(step);
  if (!softmax || !softmax->count) {
    return step;
  }
  const Shape strides = shaped::strides_of(shape);
  Shape lengths;
  Shape axes;
  for (const Index axis : order) {
    if (shape[axis] == softmax->count && strides[axis] == softmax->stride) {
      axes = {std::ssize(lengths)};
    }
    lengths.push_back(shape[axis]);
  }
  return axes.empty() ? softmax->name + ":0:1" : softmax_step(softmax->name, lengths, axes);
}

void split_head(GraphModel& model) {
  while (const std::optional<std::string> name = bare_last_activation(model.graph)) {
    cut_at_last_activation(model.graph);
    model.head.steps.insert(model.head.steps.begin(), *name);
  }
}

bool adds_head(const ReadOptions& options) {
  return !options.head.empty() && options.head != "keep" && options.head != "drop";
}

void note_dropped_head(GraphModel& model) {
  if (!model.head.steps.empty()) {
    model.assumptions.push_back(fmt::format(
        "trailing {} left out: this is the constant of the logits", step_names(model.head)));
  }
}

void settle_head(GraphModel& model, const ModelRequest& request) {
  Head& head = model.head;
  const bool both_classes = std::erase(head.steps, kBothClasses) > 0;
  head.chosen = !request.head.empty();
  if (adds_head(request)) {
    require(head.steps.empty(), "the file has its own head: use `head` keep or `head` drop");
    head.steps = {Activation::named(request.head).name()};
  }
  if (request.head == "drop" ||
      (request.purpose == Purpose::audit && !head.chosen && !can_be_layers(model))) {
    note_dropped_head(model);
    return;
  }
  keep_head(model);
  if (both_classes) {
    model.graph = with_complement(model.graph);
  }
}

GraphModel before_head(GraphModel model) {
  for (size_t k = model.head.steps.size(); model.head.kept && k-- > 0;) {
    cut_step(model.graph, model.head.steps[k]);
  }
  model.head.kept = false;
  if (std::ssize(model.output_names) != model.graph.outputs()) {
    model.output_names.clear();
  }
  note_dropped_head(model);
  return model;
}

std::string head_name(const Head& head) { return lower_case(step_names(head)); }

Graph with_head(const Graph& graph, const std::vector<std::string>& steps) {
  GraphBuilder builder(graph.inputs());
  GraphBuilder::Value value = append_graph(builder, GraphBuilder::input(), graph);
  builder.name("head");
  for (const std::string& step : steps) {
    if (const std::optional<SoftmaxStep> softmax = as_softmax(step)) {
      const Shape shape = softmax_shape(*softmax, graph.outputs());
      value = swapped(builder, value, shape);
      value = softmax->logarithm ? builder.log_softmax(value, shape[1])
                                 : builder.softmax(value, shape[1]);
      value = swapped(builder, value, {shape[0], shape[2], shape[1]});
    } else {
      value = builder.activate(value, {Activation::named(step)});
    }
  }
  return builder.finish(value);
}

}  // namespace kinkbound::io
