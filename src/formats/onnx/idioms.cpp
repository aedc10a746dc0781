#include "formats/onnx/idioms.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/onnx/stored_tensor.hpp"
#include "formats/onnx/subgraph.hpp"
#include "kinkbound_onnx.pb.h"

namespace kinkbound::io {
namespace {

class GuardFinder {
 public:
  GuardFinder(const onnx::GraphProto& graph, const std::filesystem::path& path) : path_(path) {
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      constants_[tensor.name()] = &tensor;
    }
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.output_size() != 1) {
        continue;
      }
      makers_[node.output(0)] = &node;
      if (operator_name(node) == "Constant" && node.attribute_size() == 1 &&
          node.attribute(0).has_t()) {
        constants_[node.output(0)] = &node.attribute(0).t();
      }
    }
  }

  /// The tensor that `name` equals, or nothing.
  [[nodiscard]] std::string plain_form(const std::string& name) const {
    const std::string found = plain_expm1(name);
    return found.empty() ? plain_log1p(name) : found;
  }

 private:
  /// The inputs of the node that makes `name`, if it is such a node. Otherwise empty names, which
  /// nothing makes.
  template <int Count>
  [[nodiscard]] std::array<std::string, Count> made_by(const std::string& name,
                                                       std::string_view op) const {
    std::array<std::string, Count> inputs;
    const auto found = makers_.find(name);
    if (!name.empty() && found != makers_.end() && operator_name(*found->second) == op &&
        found->second->input_size() == Count && found->second->attribute_size() == 0) {
      std::ranges::copy(found->second->input(), inputs.begin());
    }
    return inputs;
  }

  [[nodiscard]] bool is_scalar(const std::string& name, double value) const {
    const auto found = constants_.find(name);
    return !name.empty() && found != constants_.end() && found->second->dims_size() == 0 &&
           stored_tensor(*found->second, path_).constants()[0] == value;
  }

  /// Whether `name` is op(operand, value).
  [[nodiscard]] bool is(const std::string& name, std::string_view op, const std::string& operand,
                        double value) const {
    const auto [first, second] = made_by<2>(name, op);
    return first == operand && is_scalar(second, value);
  }

  // u == 1 ? x : (d == -1 or u == inf ? d : d * (x / log u)), for u = exp x and d = u - 1.
  [[nodiscard]] std::string plain_expm1(const std::string& name) const {
    const auto [is_one, x, otherwise] = made_by<3>(name, "Where");
    const auto [is_saturated, d, product] = made_by<3>(otherwise, "Where");
    const auto [is_least, is_infinite] = made_by<2>(is_saturated, "Or");
    const auto [factor, ratio] = made_by<2>(product, "Mul");
    const auto [dividend, logarithm] = made_by<2>(ratio, "Div");
    const auto [u] = made_by<1>(logarithm, "Log");
    const bool matches = made_by<1>(u, "Exp")[0] == x && dividend == x && factor == d &&
                         is(d, "Sub", u, 1) && is(is_one, "Equal", u, 1) &&
                         is(is_least, "Equal", d, -1) && is(is_infinite, "Equal", u, HUGE_VAL);
    return matches ? d : "";
  }

  // x * (u == 1 or x == inf ? 1 : log u / (u - 1)), for u = x + 1.
  [[nodiscard]] std::string plain_log1p(const std::string& name) const {
    const auto [x, factor] = made_by<2>(name, "Mul");
    const auto [is_special, one, ratio] = made_by<3>(factor, "Where");
    const auto [is_one, is_infinite] = made_by<2>(is_special, "Or");
    const auto [logarithm, divisor] = made_by<2>(ratio, "Div");
    const auto [u] = made_by<1>(logarithm, "Log");
    const bool matches = is(u, "Add", x, 1) && is(divisor, "Sub", u, 1) && is_scalar(one, 1) &&
                         is(is_one, "Equal", u, 1) && is(is_infinite, "Equal", x, HUGE_VAL);
    return matches ? logarithm : "";
  }

  const std::filesystem::path& path_;
  ByName<const onnx::NodeProto*> makers_;
  ByName<const onnx::TensorProto*> constants_;
};

}  // namespace

void skip_rounding_guards(onnx::GraphProto& graph, const std::filesystem::path& path) {
  if (std::ranges::count(graph.node(), "Log", &onnx::NodeProto::op_type) == 0) {
    return;
  }
  const GuardFinder finder(graph, path);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    const std::string plain = node.output_size() == 1 ? finder.plain_form(node.output(0)) : "";
    if (!plain.empty()) {
      node.set_op_type("Identity");
      node.clear_input();
      node.add_input(plain);
    }
  }
}

}  // namespace kinkbound::io
