#include "io/onnx/subgraph.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "io/file.hpp"
#include "io/onnx/operators.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

using NodeList = std::vector<const onnx::NodeProto*>;
using NameSet = std::unordered_set<std::string_view>;

// Each name has one meaning, so the order in which names are looked up cannot matter.
void require_single_assignment(const onnx::GraphProto& graph, const std::string& input) {
  std::set<std::string_view> names = {input};
  const auto define = [&](const std::string& name) {
    if (!name.empty() && !names.insert(name).second) {
      refuse("the graph defines the tensor {} twice", in_quotes(name));
    }
  };
  for (const onnx::TensorProto& stored : graph.initializer()) {
    define(stored.name());
  }
  for (const onnx::SparseTensorProto& stored : graph.sparse_initializer()) {
    define(stored.values().name());
  }
  for (const onnx::NodeProto& node : graph.node()) {
    std::ranges::for_each(node.output(), define);
  }
}

// Old exporters list the weights among the inputs, and some keep inputs that nothing reads.
const onnx::ValueInfoProto& only_input(const onnx::GraphProto& graph,
                                       const ByName<Initializer>& stored,
                                       const ByName<Index>& uses) {
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name())) {
      inputs.push_back(&input);
    }
  }
  require(!inputs.empty(), "the graph has no input");
  const auto unread = [&](const auto* input) { return !uses.contains(input->name()); };
  if (!std::ranges::all_of(inputs, unread)) {
    std::erase_if(inputs, unread);
  }
  if (inputs.size() > 1) {
    refuse("the graph has {} inputs ({}, {}): export it with one input and with its weights",
           inputs.size(), in_quotes(inputs[0]->name()), in_quotes(inputs[1]->name()));
  }
  return *inputs[0];
}

// The nodes that the output depends on, in order. `uses` counts the readers of each tensor.
NodeList needed_nodes(const onnx::GraphProto& graph, const std::string& output,
                      ByName<Index>& uses) {
  ++uses[output];
  NodeList nodes;
  const auto is_used = [&](const std::string& name) {
    return !name.empty() && uses.contains(name);
  };
  for (int i = graph.node_size(); i-- > 0;) {
    const onnx::NodeProto* node = &graph.node(i);
    if (std::ranges::any_of(node->output(), is_used)) {
      nodes.push_back(node);
      for (const std::string& name : node->input()) {
        ++uses[name];
      }
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

bool reads_only_the_shape(const onnx::NodeProto& node) {
  return operator_name(node) == "Shape" || operator_name(node) == "Size";
}

Role role_of(const onnx::NodeProto& node) { return find_operator(operator_name(node))->role; }

std::set<const onnx::NodeProto*> nodes_at_end(const NodeList& nodes, std::string_view output) {
  std::set<const onnx::NodeProto*> found;
  for (size_t place = nodes.size(); place-- > 0;) {
    const onnx::NodeProto& node = *nodes[place];
    if (node.output(0) == output && node.input_size() > 0 && !reads_only_the_shape(node) &&
        (role_of(node) == Role::relabel || role_of(node) == Role::head ||
         node.op_type() == "Transpose")) {
      found.insert(&node);
      output = node.input(0);
    }
  }
  return found;
}

NameSet varying_tensors(const NodeList& nodes, const std::string& input) {
  NameSet varying = {input};
  const auto varies = [&](const std::string& name) { return varying.contains(name); };
  for (const onnx::NodeProto* node : nodes) {
    const auto read =
        node->op_type() == "CastLike" ? std::min(node->input_size(), 1) : node->input_size();
    if (!reads_only_the_shape(*node) &&
        std::any_of(node->input().begin(), node->input().begin() + read, varies)) {
      varying.insert(node->output().begin(), node->output().end());
    }
  }
  return varying;
}

bool jumps(const onnx::NodeProto& node) {
  static const std::set<std::string_view> operators = {
      "Floor", "Ceil", "Mod",     "Sign",        "Range",         "QuantizeLinear",
      "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"};
  using Proto = onnx::TensorProto;
  const auto is_to_whole = [](const onnx::AttributeProto& attribute) {
    const Index type = attribute.i();
    return attribute.name() == "to" && type != Proto::FLOAT && type != Proto::DOUBLE &&
           type != Proto::FLOAT16 && type != Proto::BFLOAT16;
  };
  return operators.contains(node.op_type()) ||
         (node.op_type() == "Cast" && std::ranges::any_of(node.attribute(), is_to_whole));
}

std::set<const onnx::NodeProto*> nodes_before_jumps(const NodeList& nodes,
                                                    const std::string& input) {
  const NameSet varying = varying_tensors(nodes, input);
  std::set<const onnx::NodeProto*> found;
  NameSet wanted;
  const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
  for (size_t place = nodes.size(); place-- > 0;) {
    const onnx::NodeProto& node = *nodes[place];
    const bool constant = !varying.contains(node.output(0)) && !reads_only_the_shape(node);
    if (constant && std::ranges::any_of(node.output(), is_wanted)) {
      found.insert(&node);
    }
    if (found.contains(&node) || (constant && jumps(node)) || node.op_type() == "Resize" ||
        node.op_type() == "Upsample") {
      wanted.insert(node.input().begin(), node.input().end());
    }
  }
  return found;
}

}  // namespace

Subgraph::Subgraph(const onnx::GraphProto& graph, const std::filesystem::path& path,
                   const std::string& chosen_output)
    : output(meant_output(graph, path, chosen_output)) {
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    stored[tensor.name()] = &tensor;
  }
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
    stored[tensor.values().name()] = &tensor;
  }
  nodes = needed_nodes(graph, output.name, uses);
  // Before the inputs are counted, since a recurrent network has its state among them.
  for (const onnx::NodeProto* node : nodes) {
    if (find_operator(operator_name(*node)) == nullptr) {
      refuse(
          "{} is not read: a network may have affine steps, convolutions, pooling, sorting and "
          "activations that act on each value alone",
          node_text(*node));
    }
  }
  input = &only_input(graph, stored, uses);
  require_single_assignment(graph, input->name());
  at_end = nodes_at_end(nodes, output.name);
  before_jumps = nodes_before_jumps(nodes, input->name());
}

bool Subgraph::may_fold() const {
  // Twice the layers passed, plus one after an activation.
  ByName<Index> stages = {{input->name(), 0}};
  for (const onnx::NodeProto* node : nodes) {
    Index stage = -1;
    for (const std::string& name : node->input()) {
      const auto found = stages.find(name);
      stage = std::max(stage, found == stages.end() ? -1 : found->second);
    }
    if (stage < 0 || reads_only_the_shape(*node)) {
      continue;
    }
    const Role role = role_of(*node);
    if (role == Role::layer) {
      stage += stage % 2;
    } else if (role == Role::activation || role == Role::head) {
      stage += 1 - stage % 2;
    }
    if (stage / 2 > 1 || role == Role::sorting) {
      return false;
    }
    for (const std::string& name : node->output()) {
      stages[name] = stage;
    }
  }
  return true;
}

bool Subgraph::has_convolution() const {
  return std::ranges::any_of(nodes,
                             [](const auto* node) { return node->op_type().starts_with("Conv"); });
}

}  // namespace kinkbound::io
