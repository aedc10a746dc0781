// A recurrent model's export takes its state as further inputs, and returns it as further outputs.
#pragma once

#include <string>
#include <vector>

#include "lower/request.hpp"

namespace kinkbound::onnx {
class GraphProto;
}

namespace kinkbound::io {

struct StateTensors {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// The last outputs that have the shapes of the last inputs, in order, with one of each to spare.
/// None if `graph_output` asks for a plain function of all inputs of a graph with no recurrent
/// node.
StateTensors state_tensors(const onnx::GraphProto& graph, const ReadOptions& options);

}  // namespace kinkbound::io
