// What versions up to 0.2 made of a model, where that is another graph than today's. A certificate
// from then names that graph. Nothing else needs this folder.
//
//   - A head was dropped, and a stored normaliser left out, unless an option said otherwise.
//   - BLAS multiplied large dense steps of an ONNX file, in an order that depends on the processor.
//   - Modules, pipelines and scaled NNet files were multiplied out in orders of their own: see
//     orders.hpp, and in Python `earlier_network`.
//   - A large sparse step with no activation was written out as a dense matrix.
#pragma once

#include <functional>

#include "lower/request.hpp"

namespace kinkbound::io::stored {

// A reader calls these three, after its last change to the graph.

/// `graph` gives the same function with an earlier rounding.
void add_earlier_graph(GraphModel& model, std::function<Graph()> graph);
/// For an ONNX file, which `read` reads again.
void add_earlier_products(GraphModel& model, const ModelRequest& request, bool made_large_product,
                          const std::function<Graph(const ModelRequest&)>& read);
/// `earlier` is what the same options meant.
void set_earlier_model(GraphModel& model, GraphModel earlier);

/// Lets `finished` give the earlier readings of what a reader returned.
void remember_earlier(GraphModel& finished, const GraphModel& read, const ModelRequest& request);
/// Finishes it by the earlier defaults, for options that today's refuse.
GraphModel finished_as_earlier(const GraphModel& read, const ModelRequest& request);

/// For a finished model. Each throws InputError if the options do not fit it.
std::vector<std::function<GraphModel()>> earlier_readings(const GraphModel& model);

}  // namespace kinkbound::io::stored
