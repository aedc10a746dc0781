#include "formats/onnx/subgraph.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/onnx/stand_in.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

using NodeList = std::vector<const onnx::NodeProto*>;
using InputList = std::vector<const onnx::ValueInfoProto*>;

// Each name has one meaning, so the order in which names are looked up cannot matter.
void require_single_assignment(const onnx::GraphProto& graph, const InputList& inputs) {
  std::set<std::string_view> names;
  const auto define = [&](const std::string& name) {
    if (!name.empty() && !names.insert(name).second) {
      refuse("the graph defines the tensor {} twice", in_quotes(name));
    }
  };
  for (const onnx::ValueInfoProto* input : inputs) {
    define(input->name());
  }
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
InputList read_inputs(const onnx::GraphProto& graph, const ByName<Initializer>& stored,
                      const ByName<Index>& uses) {
  InputList inputs;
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
  require(inputs.size() <= kAnyInputs, "the graph has {} inputs, over the limit of {}",
          inputs.size(), kAnyInputs);
  return inputs;
}

// The nodes that the output depends on, in order. `uses` counts the readers of each tensor.
NodeList needed_nodes(const onnx::GraphProto& graph, const std::vector<MeantOutput>& outputs,
                      ByName<Index>& uses) {
  for (const MeantOutput& output : outputs) {
    ++uses[output.name];
  }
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

void add_nodes_at_end(Subgraph& subgraph, std::string_view output) {
  for (size_t place = subgraph.nodes.size(); place-- > 0;) {
    const onnx::NodeProto* node = subgraph.nodes[place];
    if (node->output(0) != output || node->input_size() == 0 || subgraph.measuring.contains(node) ||
        reads_only_the_shape(*node)) {
      continue;
    }
    const Role role = subgraph.operator_of(*node).role;
    if (role == Role::relabel || role == Role::head || node->op_type() == "Transpose") {
      subgraph.at_end.insert(node);
      output = node->input(0);
    }
  }
}

NameSet varying_tensors(const NodeList& nodes, const InputList& inputs) {
  NameSet varying;
  for (const onnx::ValueInfoProto* input : inputs) {
    varying.insert(input->name());
  }
  const auto varies = [&](const std::string& name) { return varying.contains(name); };
  for (const onnx::NodeProto* node : nodes) {
    const auto read =
        node->op_type() == "CastLike" ? std::min(node->input_size(), 1) : node->input_size();
    if (!reads_only_the_shape(*node) &&
        std::any_of(node->input().begin(), node->input().begin() + read, varies)) {
      varying.insert(node->output().begin(), node->output().end());
      varying.erase("");  // which also stands for any input that is left out
    }
  }
  return varying;
}

void set_shapes_apart(Subgraph& subgraph) {
  const auto is_used = [&](const std::string& name) {
    return !name.empty() && subgraph.uses.contains(name);
  };
  for (size_t place = subgraph.nodes.size(); place-- > 0;) {
    const onnx::NodeProto* node = subgraph.nodes[place];
    if (subgraph.varies(*node) && std::ranges::none_of(node->output(), is_used)) {
      subgraph.only_measured.insert(node);
    } else if (!reads_only_the_shape(*node)) {
      continue;
    }
    subgraph.measuring.insert(node);
    for (const std::string& name : node->input()) {
      if (subgraph.varying.contains(name)) {
        subgraph.measured.insert(name);
        if (--subgraph.uses[name] == 0) {
          subgraph.uses.erase(name);
        }
      }
    }
  }
}

void require_known_operator(const Subgraph& subgraph, const onnx::NodeProto& node) {
  const std::string name = operator_name(node);
  const Operator* op = find_operator(name);
  if (subgraph.only_measured.contains(&node)
          ? !has_shape_rule(name)
          : op == nullptr || (op->role == Role::constant && subgraph.varies(node))) {
    refuse(
        "{} is not read: a network may have affine steps, convolutions, pooling, sorting, "
        "activations, products, normalisation, attention and recurrent layers",
        node_text(node));
  }
}

bool jumps(const onnx::NodeProto& node) {
  static const std::set<std::string_view> operators = {
      "Floor",          "Ceil",  "Mod",    "Sign",           "Range",
      "QuantizeLinear", "Equal", "Less",   "Greater",        "LessOrEqual",
      "GreaterOrEqual", "Round", "ArgMax", "ArgMin",         "NonZero",
      "OneHot",         "TopK",  "Shrink", "ThresholdedRelu"};
  using Proto = onnx::TensorProto;
  const auto is_to_whole = [](const onnx::AttributeProto& attribute) {
    const Index type = attribute.i();
    return attribute.name() == "to" && type != Proto::FLOAT && type != Proto::DOUBLE &&
           type != Proto::FLOAT16 && type != Proto::BFLOAT16;
  };
  return operators.contains(node.op_type()) ||
         (node.op_type() == "Cast" && std::ranges::any_of(node.attribute(), is_to_whole));
}

std::set<const onnx::NodeProto*> nodes_before_jumps(const NodeList& nodes, const NameSet& varying) {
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

bool reads_only_the_shape(const onnx::NodeProto& node) {
  return operator_name(node) == "Shape" || operator_name(node) == "Size";
}

Subgraph::Subgraph(const onnx::GraphProto& graph, Targets targets) : Targets(std::move(targets)) {
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    stored[tensor.name()] = &tensor;
  }
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
    stored[tensor.values().name()] = &tensor;
  }
  nodes = needed_nodes(graph, outputs, uses);
  inputs = read_inputs(graph, stored, uses);
  require_single_assignment(graph, inputs);
  varying = varying_tensors(nodes, inputs);
  if (shapes_apart) {
    set_shapes_apart(*this);
  }
  for (const onnx::NodeProto* node : nodes) {
    require_known_operator(*this, *node);
  }
  for (size_t k = 0; with_heads && k < outputs.size(); ++k) {
    add_nodes_at_end(*this, outputs[k].name);
  }
  before_jumps = nodes_before_jumps(nodes, varying);
}

bool Subgraph::varies(const onnx::NodeProto& node) const {
  return std::ranges::any_of(node.output(),
                             [&](const std::string& name) { return varying.contains(name); });
}

const Operator& Subgraph::operator_of(const onnx::NodeProto& node) const {
  return *find_operator(operator_name(node), !varies(node));
}

bool Subgraph::may_have_two_layers() const {
  // Twice the layers passed, plus one after an activation.
  ByName<Index> stages;
  for (const onnx::ValueInfoProto* input : inputs) {
    stages[input->name()] = 0;
  }
  for (const onnx::NodeProto* node : nodes) {
    Index stage = -1;
    for (const std::string& name : node->input()) {
      const auto found = stages.find(name);
      stage = std::max(stage, found == stages.end() ? -1 : found->second);
    }
    if (stage < 0 || reads_only_the_shape(*node) || measuring.contains(node)) {
      continue;
    }
    const Role role = operator_of(*node).role;
    if (role == Role::layer) {
      stage += stage % 2;
    } else if (role == Role::activation || role == Role::head) {
      stage += 1 - stage % 2;
    }
    if (stage / 2 > 1 || role == Role::joint) {
      return false;
    }
    for (const std::string& name : node->output()) {
      stages[name] = stage;
    }
  }
  return true;
}

Index Subgraph::largest_stored_matrix() const {
  Index largest = 0;
  for (const onnx::NodeProto* node : nodes) {
    if ((node->op_type() != "Gemm" && node->op_type() != "MatMul") || node->input_size() < 2 ||
        !varies(*node) || !stored.contains(node->input(1))) {
      continue;
    }
    if (const auto* const* tensor =
            std::get_if<const onnx::TensorProto*>(&stored.at(node->input(1)))) {
      largest = std::max(largest,
                         element_count(Shape((*tensor)->dims().begin(), (*tensor)->dims().end())));
    }
  }
  return largest;
}

bool Subgraph::has_windows() const {
  return std::ranges::any_of(nodes, [](const auto* node) {
    return node->op_type().starts_with("Conv") || node->op_type().ends_with("AveragePool");
  });
}

}  // namespace kinkbound::io
