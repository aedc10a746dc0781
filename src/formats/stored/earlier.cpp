#include "formats/stored/earlier.hpp"

#include <algorithm>

#include "formats/finish.hpp"
#include "lower/head.hpp"

namespace kinkbound::io::stored {

struct Earlier {
  /// As its reader returned it. Until the model is finished, it is set only if it differs.
  std::optional<GraphModel> read;
  std::vector<std::function<Graph()>> other_graphs;
  ModelRequest request;
  bool had_other_defaults = false;
};

namespace {

Earlier earlier_of(const GraphModel& model) { return model.earlier ? *model.earlier : Earlier(); }

GraphModel by_earlier_defaults(GraphModel model, const ModelRequest& request) {
  model.earlier = nullptr;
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
  return finish_after_head(std::move(model), request);
}

bool head_default_changed(const Head& head, const ReadOptions& options) {
  return options.head.empty()
             ? !head.steps.empty()
             : options.head == "keep" && std::ranges::count(head.steps, kBothClasses) > 0;
}

}  // namespace

void add_earlier_graph(GraphModel& model, std::function<Graph()> graph) {
  Earlier earlier = earlier_of(model);
  earlier.other_graphs.push_back(std::move(graph));
  model.earlier = std::make_shared<const Earlier>(std::move(earlier));
}

void add_earlier_products(GraphModel& model, const ModelRequest& request, bool made_large_product,
                          const std::function<Graph(const ModelRequest&)>& read) {
  const bool was_dense = model.graph.depth() == 0 && model.graph.two_layer() == nullptr;
  ModelRequest older = request;
  older.two_layers |= was_dense;
  for (const bool through_blas : {false, true}) {
    older.through_blas = through_blas;
    if (was_dense || (through_blas && made_large_product)) {
      add_earlier_graph(model, [read, older] { return read(older); });
    }
  }
}

void set_earlier_model(GraphModel& model, GraphModel earlier) {
  Earlier other = earlier_of(earlier);
  other.read = std::move(earlier);
  other.had_other_defaults = true;
  model.earlier = std::make_shared<const Earlier>(std::move(other));
}

void remember_earlier(GraphModel& finished, const GraphModel& read, const ModelRequest& request) {
  Earlier earlier = earlier_of(read);
  earlier.had_other_defaults |= head_default_changed(read.head, request);
  finished.earlier = nullptr;
  // No model with a state was read.
  if (read.state.size == 0 && (earlier.had_other_defaults || !earlier.other_graphs.empty())) {
    earlier.read = earlier.read.value_or(read);
    earlier.request = request;
    finished.earlier = std::make_shared<const Earlier>(std::move(earlier));
  }
}

GraphModel finished_as_earlier(const GraphModel& read, const ModelRequest& request) {
  GraphModel model = by_earlier_defaults(earlier_of(read).read.value_or(read), request);
  remember_earlier(model, read, request);
  return model;
}

std::vector<std::function<GraphModel()>> earlier_readings(const GraphModel& model) {
  std::vector<std::function<GraphModel()>> readings;
  const Earlier earlier = earlier_of(model);
  if (!earlier.read) {
    return readings;
  }
  const auto finished = [request = earlier.request](GraphModel read) {
    return by_earlier_defaults(std::move(read), request);
  };
  if (earlier.had_other_defaults) {
    readings.emplace_back([finished, read = *earlier.read] { return finished(read); });
  }
  for (const std::function<Graph()>& graph : earlier.other_graphs) {
    readings.emplace_back([finished, read = *earlier.read, graph] {
      GraphModel other = read;
      other.graph = graph();
      return finished(std::move(other));
    });
  }
  return readings;
}

}  // namespace kinkbound::io::stored
