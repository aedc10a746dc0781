#include "io/head.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/printable.hpp"
#include "io/file.hpp"
#include "model/graph.hpp"

namespace kinkbound::io {
namespace {

// The name of the activation whose values are the outputs as they stand, if it can be a head.
std::optional<std::string> bare_last_activation(const Graph& graph) {
  const std::vector<GraphNode>& nodes = graph.nodes();
  const GraphNode& output = nodes.back();
  if (graph.depth() < 2 || output.terms.size() != 1 || !output.bias.isZero(0) ||
      output.terms[0].step.kind() != LinearOperator::Kind::identity) {
    return std::nullopt;
  }
  const std::vector<Activation>& last = nodes[nodes.size() - 2].activations;
  const std::string name = last.size() == 1 ? last[0].name() : "";
  const bool is_head = name == "relu" || name == "tanh" || name == "sigmoid";
  return is_head ? std::optional(name) : std::nullopt;
}

void cut_at_last_activation(Graph& graph) {
  std::vector<GraphNode> nodes = graph.nodes();
  while (!nodes.back().has_units()) {
    nodes.pop_back();
  }
  nodes.back().activations.clear();
  GraphBuilder builder(graph.inputs());
  graph = builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
}

// The steps up to the first that is no activation, such as a softmax.
std::vector<Activation> head_activations(const Head& head) {
  std::vector<Activation> activations;
  try {
    for (const std::string& step : head.steps) {
      activations.push_back(Activation::named(step));
    }
  } catch (const InputError&) {
    return activations;
  }
  return activations;
}

// ZipMap only labels the outputs.
bool can_be_layers(const Head& head) {
  return std::ranges::all_of(std::span(head.steps).subspan(head_activations(head).size()),
                             [](const std::string& step) { return step == "ZipMap"; });
}

Graph with_complement(const Graph& graph) {
  require(graph.outputs() == 1,
          "the final step from p to (1 - p, p) is read only for one p: give `head` drop");
  GraphBuilder builder(graph.inputs());
  const GraphBuilder::Value p = append_graph(builder, GraphBuilder::input(), graph);
  return builder.finish(builder.dense(p, Matrix{{-1.0}, {1.0}}, Vector::Unit(2, 0)));
}

void keep_head(GraphModel& model) {
  require(can_be_layers(model.head),
          "the model ends in {}, which cannot be a layer: give `head` drop for the values before "
          "it",
          printable(head_name(model.head)));
  const std::vector<Activation> activations = head_activations(model.head);
  model.head.steps.resize(activations.size());
  if (!activations.empty()) {
    model.graph = with_activations(model.graph, activations);
    model.head.kept = true;
    model.as_read_model = nullptr;
  }
}

void note_dropped_head(GraphModel& model) {
  if (!model.head.steps.empty()) {
    model.assumptions.push_back(
        fmt::format("trailing {} left out: this is the constant of the logits",
                    fmt::join(model.head.steps, " and ")));
  }
}

}  // namespace

void split_head(GraphModel& model) {
  while (const std::optional<std::string> name = bare_last_activation(model.graph)) {
    cut_at_last_activation(model.graph);
    model.head.steps.insert(model.head.steps.begin(), *name);
  }
}

bool adds_head(const ReadOptions& options) {
  return !options.head.empty() && options.head != "keep" && options.head != "drop";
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
      (request.purpose == Purpose::audit && !head.chosen && !can_be_layers(head))) {
    note_dropped_head(model);
    return;
  }
  keep_head(model);
  if (both_classes) {
    model.graph = with_complement(model.graph);
  }
}

void settle_head_by_earlier_defaults(GraphModel& model, const ModelRequest& request) {
  Head& head = model.head;
  if (std::erase(head.steps, kBothClasses) > 0 && request.head == "keep") {
    model.guesses.push_back({"the probability of the second class alone",
                             "give `graph_output` with the name of the Sigmoid's result"});
  }
  if (!request.head.empty()) {
    settle_head(model, request);
  } else if (!head.steps.empty()) {
    note_dropped_head(model);
    model.guesses.push_back({"the values before the final " + head_name(head), "give `head` drop"});
  }
}

bool head_default_changed(const Head& head, const ReadOptions& options) {
  return options.head.empty()
             ? !head.steps.empty()
             : options.head == "keep" && std::ranges::count(head.steps, kBothClasses) > 0;
}

GraphModel before_head(GraphModel model) {
  for (size_t k = 0; model.head.kept && k < model.head.steps.size(); ++k) {
    cut_at_last_activation(model.graph);
  }
  model.head.kept = false;
  if (std::ssize(model.output_names) != model.graph.outputs()) {
    model.output_names.clear();
  }
  note_dropped_head(model);
  return model;
}

std::string head_name(const Head& head) {
  return lower_case(fmt::format("{}", fmt::join(head.steps, " and ")));
}

Graph with_activations(const Graph& graph, const std::vector<Activation>& activations) {
  GraphBuilder builder(graph.inputs());
  GraphBuilder::Value value = append_graph(builder, GraphBuilder::input(), graph);
  builder.name("head");
  for (const Activation& activation : activations) {
    value = builder.activate(value, {activation});
  }
  return builder.finish(value);
}

}  // namespace kinkbound::io
