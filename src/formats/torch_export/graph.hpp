// Follows the nodes of an exported graph.
#pragma once

#include <nlohmann/json.hpp>

#include "formats/aten/machine.hpp"

namespace kinkbound::io::exported {

using Json = nlohmann::json;
using Scope = std::map<std::string, aten::Value>;

/// The exporter writes a fixed batch into each size that it passes on.
struct Batch {
  Index exported = 1;
  Index wanted = 1;
};

/// The values of the graph's outputs. `scope` holds those of its inputs.
std::vector<aten::Value> follow_graph(const Json& graph, Scope scope, aten::Machine& machine,
                                      Batch batch);

}  // namespace kinkbound::io::exported
