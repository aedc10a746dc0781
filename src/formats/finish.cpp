#include "formats/finish.hpp"

#include <fmt/format.h>

#include <set>

#include "formats/containers/file.hpp"
#include "formats/policy/normaliser.hpp"
#include "formats/stored/earlier.hpp"
#include "lower/head.hpp"
#include "lower/rewrite/state.hpp"
#include "model/graph.hpp"

namespace kinkbound::io {
namespace {

void require_two_layers(const GraphModel& model) {
  const Graph& graph = model.graph;
  if (graph.two_layer() != nullptr) {
    return;
  }
  require(graph.depth() <= 1, "{}{}", not_two_layers(graph.depth()),
          model.head.kept ? ": its head counts as one, so try `head` drop" : "");
  if (const GraphNode* general = first_general_node(graph.nodes())) {
    refuse("this needs two layers with a plain activation, but the network has {}",
           node_title(graph.nodes(), *general));
  }
  refuse("this needs two layers that are dense, but the network's steps are not multiplied out");
}

void require_no_listed_guess(const std::vector<Guess>& guesses) {
  std::vector<std::string> texts;
  for (const Guess& guess : guesses) {
    if (!is_open(guess)) {
      texts.push_back(fmt::format("{} ({})", guess.subject, guess.remedy));
    }
  }
  require(texts.empty(), "`strict` takes no guess, and this reading rests on: {}",
          fmt::join(texts, "; "));
}

void choose_names(std::vector<std::string>& names, const std::vector<std::string>& given,
                  Index count, std::string_view noun) {
  if (given.empty()) {
    // Names do not change the function, so a file whose names are unfit is read without them.
    if (std::ssize(names) != count ||
        std::set<std::string_view>(names.begin(), names.end()).size() != names.size()) {
      names.clear();
    }
    return;
  }
  require(std::ssize(given) == count, "`{}_names` has {} names, but the network has {} {}s", noun,
          given.size(), count, noun);
  std::set<std::string_view> seen;
  for (const std::string& name : given) {
    require(!name.empty(), "`{}_names` holds an empty name", noun);
    require(seen.insert(name).second, "`{}_names` holds {} twice", noun, in_quotes(name));
  }
  names = given;
}

GraphModel finish_as_stated(const GraphModel& read, const ModelRequest& request) {
  require_nothing_open(read.guesses);
  GraphModel model = read;
  settle_head(model, request);
  model = finish_after_head(std::move(model), request);
  stored::remember_earlier(model, read, request);
  return model;
}

}  // namespace

GraphModel finish_after_head(GraphModel model, const ModelRequest& request) {
  if (request.normaliser && model.state.size == 0) {
    policy::put_first(*request.normaliser, model);
  }
  give_names(model, request);
  if (request.two_layers) {
    require_two_layers(model);
  }
  if (request.strict) {
    require_no_listed_guess(model.guesses);
  }
  return model;
}

GraphModel finish_model(GraphModel model, const ModelRequest& request) {
  if (request.normaliser && model.state.size > 0) {  // each step has it
    policy::put_first(*request.normaliser, model);
  }
  rewrite::settle_state(model, request);
  try {
    return finish_as_stated(model, request);
  } catch (const InputError&) {
    if (request.purpose != Purpose::certificate) {
      throw;
    }
    return stored::finished_as_earlier(model, request);
  }
}

void give_names(GraphModel& model, const ReadOptions& options) {
  std::vector<std::string> inputs = options.input_names;
  const Index state = model.state.limits.size();
  if (state > 0 && std::ssize(inputs) + state == model.graph.inputs()) {
    for (Index k = 0; k < state; ++k) {
      inputs.push_back(fmt::format("state[{}]", k));
    }
  }
  choose_names(model.input_names, inputs, model.graph.inputs(), "input");
  choose_names(model.output_names, options.output_names, model.graph.outputs(), "output");
}

Model two_layer_model(const GraphModel& model) {
  require_two_layers(model);
  return {*model.graph.two_layer(), model.assumptions};
}

}  // namespace kinkbound::io
