#include "formats/onnx/node.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/onnx/curve.hpp"
#include "formats/onnx/stored_tensor.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {

bool is_standard_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string operator_name(const onnx::NodeProto& node) {
  return is_standard_domain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

std::string node_text(const onnx::NodeProto& node) {
  return fmt::format("node {} (operator {})",
                     in_quotes(node.name().empty() ? node.output(0) : node.name()),
                     in_quotes(operator_name(node)));
}

Node::Node(const onnx::NodeProto& proto, std::vector<std::optional<Tensor>> inputs,
           Reading& reading, size_t output_index)
    : proto_(proto),
      inputs_(std::move(inputs)),
      reading_(reading),
      output_index_(output_index),
      output_understood_(output_index == 0) {}

size_t Node::output_index() {
  output_understood_ = true;
  return output_index_;
}

void Node::want_output(size_t index) {
  output_index_ = index;
  output_understood_ = index == 0;
}

const std::string& Node::name() const {
  return proto_.name().empty() ? proto_.output(0) : proto_.name();
}

size_t Node::output_count() const { return proto_.output_size(); }

const std::string& Node::op() const { return proto_.op_type(); }

std::string Node::description() const { return node_text(proto_); }

const Tensor& Node::input(size_t i) const {
  if (i < inputs_.size()) {
    if (const std::optional<Tensor>& given = inputs_[i]) {
      return *given;
    }
  }
  refuse("input {} is missing", i);
}

const Tensor& Node::constant(size_t i) const {
  if (!input(i).is_constant()) {
    refuse("{} must be a constant, but depends on the network's input",
           in_quotes(proto_.input(static_cast<int>(i))));
  }
  return input(i);
}

shaped::Tensor Node::operand(size_t i) const {
  require(input(i).size() > 0, "it acts on a tensor with no elements");
  if (input(i).rounded) {
    graph().assume_rounding();
  }
  return graph().shared(settled(input(i), reading_));
}

shaped::Tensor Node::operand(size_t i, double absent) const {
  return has_input(i) ? operand(i) : shaped::scalar(absent);
}

Tensor Node::result(shaped::Tensor values) const {
  require(!values.is_constant() || !values.numbers->hasNaN(), "it is undefined for its constants");
  return {std::move(values), input(0).element};
}

Tensor Node::selected(shaped::Selection selection) const {
  return {graph().select(input(0), std::move(selection)), input(0).element};
}

double Node::constant_number(size_t i) const {
  require(constant(i).size() == 1, "input {} must be one number, but has the shape {}", i,
          shape_text(input(i).shape));
  return input(i).constants()[0];
}

Shape Node::constant_integers(size_t i) const {
  require(!is_float(constant(i).element), "input {} must hold integers", i);
  Shape numbers;
  for (const double value : input(i).constants()) {
    numbers.push_back(static_cast<Index>(std::clamp(value, -0x1p62, 0x1p62)));
  }
  return numbers;
}

const onnx::AttributeProto* Node::attribute(std::string_view name, int type) {
  understood_.emplace(name);
  const onnx::AttributeProto* found = nullptr;
  for (const onnx::AttributeProto& candidate : proto_.attribute()) {
    if (candidate.name() == name) {
      require(found == nullptr, "the attribute '{}' is given twice", name);
      require(candidate.type() == type, "the attribute '{}' has the wrong type", name);
      found = &candidate;
    }
  }
  return found;
}

std::optional<double> Node::real(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::FLOAT);
  return found ? std::optional<double>(found->f()) : std::nullopt;
}

std::optional<Index> Node::integer(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::INT);
  return found ? std::optional<Index>(found->i()) : std::nullopt;
}

std::optional<std::string> Node::text(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::STRING);
  return found ? std::optional(found->s()) : std::nullopt;
}

std::vector<std::string> Node::texts(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::STRINGS);
  return found ? std::vector<std::string>(found->strings().begin(), found->strings().end())
               : std::vector<std::string>();
}

std::optional<std::vector<double>> Node::reals(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::FLOATS);
  return found ? std::optional(std::vector<double>(found->floats().begin(), found->floats().end()))
               : std::nullopt;
}

std::optional<Shape> Node::integers(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::INTS);
  return found ? std::optional(Shape(found->ints().begin(), found->ints().end())) : std::nullopt;
}

std::optional<Tensor> Node::tensor(std::string_view name) {
  const auto* found = attribute(name, onnx::AttributeProto::TENSOR);
  return found ? std::optional(stored_tensor(found->t(), reading_.path)) : std::nullopt;
}

void Node::require_attributes_understood() const {
  require(output_understood_, "only its first output is read");
  for (const onnx::AttributeProto& given : proto_.attribute()) {
    require(understood_.contains(given.name()), "the attribute {} is not read",
            in_quotes(given.name()));
  }
}

Shape softmax_axes(Node& node, Index rank) {
  const bool one_axis = node.reading().opset >= 13;
  const Index given = node.integer("axis").value_or(one_axis || rank < 2 ? -1 : 1);
  Shape axes{checked_axis(given, rank)};
  while (!one_axis && axes.back() + 1 < rank) {
    axes.push_back(axes.back() + 1);
  }
  return axes;
}

}  // namespace kinkbound::io
