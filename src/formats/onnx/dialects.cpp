#include "formats/onnx/dialects.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

bool is_fused(const onnx::NodeProto& node) {
  return node.domain() == "com.microsoft" && node.output_size() == 1 &&
         (node.op_type() == "FusedGemm" || node.op_type() == "FusedConv");
}

// Adds a node that takes over the last one's output.
onnx::NodeProto& follow_last(NodeProtos& nodes, const std::string& op) {
  onnx::NodeProto& last = *nodes.rbegin();
  onnx::NodeProto& next = *nodes.Add();
  next.set_name(last.name().empty() ? last.output(0) : last.name());
  next.set_op_type(op);
  next.add_output(last.output(0));
  last.set_output(0, fmt::format("{} before {}", last.output(0), op));
  next.add_input(last.output(0));
  return next;
}

// FusedGemm has one attribute for each parameter, and FusedConv has one list.
void add_parameters(const onnx::AttributeProto& given, onnx::NodeProto& activation) {
  constexpr std::string_view kLead = "activation_";
  if (given.name() != "activation_params") {
    *activation.add_attribute() = given;
    activation.mutable_attribute()->rbegin()->set_name(given.name().substr(kLead.size()));
    return;
  }
  const auto names = activation.op_type() == "Clip" ? std::array{"min", "max", "more"}
                                                    : std::array{"alpha", "beta", "more"};
  for (int i = 0; i < std::min(given.floats_size(), 3); ++i) {
    onnx::AttributeProto& parameter = *activation.add_attribute();
    parameter.set_name(names.at(i));
    parameter.set_type(onnx::AttributeProto::FLOAT);
    parameter.set_f(given.floats(i));
  }
}

void expand_fused(const onnx::NodeProto& fused, NodeProtos& nodes) {
  constexpr int kAddend = 3;
  onnx::NodeProto& layer = *nodes.Add() = fused;
  layer.clear_domain();
  layer.clear_attribute();
  layer.set_op_type(fused.op_type() == "FusedGemm" ? "Gemm" : "Conv");
  if (layer.op_type() == "Conv" && layer.input_size() == kAddend + 1) {
    layer.mutable_input()->RemoveLast();
    if (!fused.input(kAddend).empty()) {
      follow_last(nodes, "Add").add_input(fused.input(kAddend));
    }
  }
  const auto named =
      std::ranges::find(fused.attribute(), "activation", &onnx::AttributeProto::name);
  const std::string name = named == fused.attribute().end() ? "" : named->s();
  const Operator* known = find_operator(name);
  require(
      name.empty() || (known != nullptr && known->role != Role::constant && is_elementwise(*known)),
      "{} has the activation {}, which is not read", node_text(fused), in_quotes(name));
  onnx::NodeProto& activation = follow_last(nodes, name.empty() ? "Identity" : name);
  for (const onnx::AttributeProto& attribute : fused.attribute()) {
    if (attribute.name().starts_with("activation_")) {
      add_parameters(attribute, activation);
    } else if (attribute.name() != "activation") {
      *layer.add_attribute() = attribute;
    }
  }
}

void align_second_operand(Node& node, Index axis) {
  Shape shape = node.input(1).shape;
  const Index rank = node.input(0).rank() - checked_axis(axis, node.input(0).rank());
  require(std::ssize(shape) <= rank, "the shapes {} and {} do not match at axis {}",
          shape_text(node.input(0).shape), shape_text(shape), axis);
  shape.resize(rank, 1);
  node.replace_input(1, reshaped(node.input(1), shape));
}

}  // namespace

void expand_fused_nodes(onnx::GraphProto& graph) {
  if (std::ranges::none_of(graph.node(), is_fused)) {
    return;
  }
  NodeProtos nodes;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (is_fused(node)) {
      expand_fused(node, nodes);
    } else {
      nodes.Add()->Swap(&node);
    }
  }
  graph.mutable_node()->Swap(&nodes);
}

void upgrade_from_opset_6(const Operator& op, Node& node) {
  const bool broadcasts = node.integer("broadcast").value_or(0) != 0;
  if (op.name == "PRelu" && node.input(1).rank() == 1 && node.input(0).rank() > 1) {
    align_second_operand(node, 1);
  } else if (op.name == "Gemm" && node.input(0).rank() > 2) {
    const Shape& shape = node.input(0).shape;
    node.replace_input(
        0, reshaped(node.input(0), {shape[0], element_count(std::span(shape).subspan(1))}));
  } else if (op.name == "Dropout" || op.name == "BatchNormalization") {
    if (node.integer("is_test").value_or(0) == 0) {
      node.reading().assume(fmt::format("{} acts as in evaluation mode", op.name));
    }
  } else if (is_elementwise(op) && op.role != Role::head && node.has_input(1)) {
    if (const std::optional<Index> axis = node.integer("axis");
        axis && broadcasts && node.input(1).rank() < node.input(0).rank()) {
      align_second_operand(node, *axis);
    }
  }
}

}  // namespace kinkbound::io
