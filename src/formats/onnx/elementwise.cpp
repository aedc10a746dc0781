#include "formats/onnx/elementwise.hpp"

#include <utility>

#include "formats/containers/file.hpp"
#include "formats/onnx/curve.hpp"
#include "lower/activation_names.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io {
namespace {

/// Empty for an operator that is only ever a step of an activation.
std::optional<Tensor> as_own_function(const Node& node) {
  shaped::TensorGraph& graph = node.graph();
  const std::string& op = node.op();
  if (op == "Mul" || op == "Pow" || (op == "Div" && !node.input(1).is_constant())) {
    const shaped::Tensor x = node.operand(0);
    const shaped::Tensor y = node.operand(1);
    if (op == "Pow") {
      return node.result(shaped::power(graph, x, y));
    }
    return node.result(op == "Mul" ? graph.multiply(x, y) : graph.divide(x, y));
  }
  const std::string name(activation_called(op, Dialect::onnx));
  return name.empty() ? std::nullopt
                      : std::optional(node.result(graph.activate(node.operand(0), name)));
}

/// This may be called while a later node is read.
Tensor read_alone(const Operator& op, Node node) {
  Reading& reading = node.reading();
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) {
      node.replace_input(i, settled(node.input(i), reading));
    }
  }
  const std::string later_name = node.graph().name(node.name());
  const bool later_at_end = std::exchange(reading.at_end, false);
  std::optional<Tensor> result;
  try {
    result = settled(op.read(node), reading);
  } catch (const InputError&) {
    result = as_own_function(node);
    if (!result) {
      throw;
    }
  }
  reading.at_end = later_at_end;
  node.graph().name(later_name);
  return *result;
}

}  // namespace

Tensor read_elementwise(const Operator& op, Node& node) {
  bool varies = false;
  for (size_t i = 0; i < node.input_count(); ++i) {
    varies = varies || (node.has_input(i) && !node.input(i).is_constant());
  }
  if (!varies || node.reading().multiplies_out()) {
    return op.read(node);
  }
  Tensor result;
  try {
    result = op.read(node);
  } catch (const InputError&) {
    return read_alone(op, node);
  }
  const auto is_result = [&](size_t i) {
    return node.has_input(i) && node.input(i).curve == result.curve;
  };
  if (!is_result(0) && !is_result(1)) {
    set_fallback(result, [&op, node] { return read_alone(op, node); });
  }
  return result;
}

}  // namespace kinkbound::io
