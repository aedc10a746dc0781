#include "formats/onnx/elementwise.hpp"

#include <map>
#include <utility>

#include "formats/containers/file.hpp"
#include "formats/onnx/bridge.hpp"
#include "formats/onnx/curve.hpp"
#include "lower/functions.hpp"

namespace kinkbound::io {
namespace {

/// Empty for an operator that is only ever a step of an activation.
std::optional<Tensor> as_own_function(const Node& node) {
  using Graph = shaped::TensorGraph;
  using Operand = const shaped::Tensor&;
  static const std::map<std::string_view, shaped::Tensor (*)(Graph&, Operand, Operand)> functions{
      {"Mul", [](Graph& graph, Operand x, Operand y) { return graph.multiply(x, y); }},
      {"Div", [](Graph& graph, Operand x, Operand y) { return graph.divide(x, y); }},
      {"Pow", shaped::power},
      {"Reciprocal",
       [](Graph& graph, Operand x, Operand) { return graph.activate(x, "reciprocal"); }},
      {"Sqrt", [](Graph& graph, Operand x, Operand) { return graph.activate(x, "sqrt"); }},
      {"Exp", [](Graph& graph, Operand x, Operand) { return graph.activate(x, "exp"); }},
      {"Log", [](Graph& graph, Operand x, Operand) { return graph.activate(x, "log"); }},
      {"Log1p", [](Graph& graph, Operand x, Operand) { return graph.activate(x, "log1p"); }},
      {"Expm1", [](Graph& graph, Operand x, Operand) { return graph.activate(x, "expm1"); }}};
  const auto found = functions.find(node.op());
  const bool only_scales = node.op() == "Div" && node.input(1).is_constant();
  if (found == functions.end() || only_scales) {
    return std::nullopt;
  }
  Bridge bridge(node);
  const shaped::Tensor first = bridge.input(0);
  return bridge.result(found->second(bridge.graph(), first, bridge.input(1, 0)));
}

/// This may be called while a later node is read.
Tensor read_alone(const Operator& op, Node node, StoredSteps& steps) {
  Reading& reading = node.reading();
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) {
      node.replace_input(i, settled(node.input(i), reading));
    }
  }
  const std::string later_name = steps.rename(node.name());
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
  steps.rename(later_name);
  return *result;
}

}  // namespace

Tensor read_elementwise(const Operator& op, Node& node) {
  StoredSteps* steps = nullptr;
  for (size_t i = 0; i < node.input_count(); ++i) {
    steps = steps == nullptr && node.has_input(i) ? node.input(i).steps : steps;
  }
  if (steps == nullptr) {
    return op.read(node);
  }
  Tensor result;
  try {
    result = op.read(node);
  } catch (const InputError&) {
    return read_alone(op, node, *steps);
  }
  const auto is_result = [&](size_t i) {
    return node.has_input(i) && node.input(i).curve == result.curve;
  };
  if (!is_result(0) && !is_result(1)) {
    set_fallback(result, [&op, node, steps] { return read_alone(op, node, *steps); });
  }
  return result;
}

}  // namespace kinkbound::io
