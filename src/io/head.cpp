#include "io/head.hpp"

#include <fmt/format.h>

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

void keep_head(GraphModel& model) {
  const std::vector<Activation> activations = head_activations(model.head);
  // ZipMap only labels the outputs.
  for (const std::string& step : std::span(model.head.steps).subspan(activations.size())) {
    require(step == "ZipMap", "the final {} cannot be kept as a layer: use `head` drop",
            in_quotes(step));
  }
  model.head.steps.resize(activations.size());
  if (!activations.empty()) {
    model.graph = with_activations(model.graph, activations);
    model.head.kept = true;
    model.as_read_model = nullptr;
  }
}

void require_two_layers(const GraphModel& model) {
  const Graph& graph = model.graph;
  if (graph.two_layer() != nullptr) {
    return;
  }
  require(graph.depth() <= 1, "{}{}", not_two_layers(graph.depth()),
          model.head.kept ? ": its head counts as one, so try `head` drop" : "");
  refuse("this needs two layers that are dense, but the network's steps are not multiplied out");
}

}  // namespace

void split_head(GraphModel& model) {
  while (const std::optional<std::string> name = bare_last_activation(model.graph)) {
    std::vector<GraphNode> nodes = model.graph.nodes();
    nodes.pop_back();
    nodes.back().activations.clear();
    GraphBuilder builder(model.graph.inputs());
    model.graph = builder.finish(append_nodes(builder, GraphBuilder::input(), nodes));
    model.head.steps.insert(model.head.steps.begin(), *name);
  }
}

bool adds_head(const ReadOptions& options) {
  return !options.head.empty() && options.head != "keep" && options.head != "drop";
}

GraphModel finish_model(GraphModel model, const ModelRequest& request) {
  Head& head = model.head;
  head.chosen = !request.head.empty();
  if (adds_head(request)) {
    require(head.steps.empty(), "the file has its own head: use `head` keep or `head` drop");
    head.steps = {Activation::named(request.head).name()};
  }
  if (head.chosen && request.head != "drop") {
    keep_head(model);
  } else if (!head.steps.empty()) {
    model.assumptions.push_back(
        fmt::format("trailing {} left out: this is the constant of the logits",
                    fmt::join(head.steps, " and ")));
  }
  if (request.two_layers) {
    require_two_layers(model);
  }
  if (request.strict && !model.guesses.empty()) {
    std::vector<std::string> guesses;
    for (const auto& [subject, remedy] : model.guesses) {
      guesses.push_back(fmt::format("{} ({})", subject, remedy));
    }
    refuse("`strict` takes no guess, and this reading rests on: {}", fmt::join(guesses, "; "));
  }
  return model;
}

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

Graph with_activations(const Graph& graph, const std::vector<Activation>& activations) {
  GraphBuilder builder(graph.inputs());
  GraphBuilder::Value value = append_graph(builder, GraphBuilder::input(), graph);
  builder.name("head");
  for (const Activation& activation : activations) {
    value = builder.activate(value, {activation});
  }
  return builder.finish(value);
}

Model two_layer_model(const GraphModel& model) {
  require_two_layers(model);
  return {*model.graph.two_layer(), model.assumptions};
}

}  // namespace kinkbound::io
