// Code works out sizes and branches with these. None of them looks at the input's values.
#include <algorithm>
#include <cmath>

#include "base/require.hpp"
#include "io/torchscript/operators.hpp"

namespace kinkbound::io::script {
namespace {

Value truth(bool holds) { return Index{holds ? 1 : 0}; }

bool is_number(const Value& value) {
  return value.as<Index>() != nullptr || value.as<double>() != nullptr;
}

/// In float64, which is exact for integers that are sizes.
std::optional<Value> arithmetic(std::string_view name, const Value& left, const Value& right) {
  using Binary = double (*)(double, double);
  static const std::map<std::string_view, Binary> operations{
      {"add", [](double a, double b) { return a + b; }},
      {"sub", [](double a, double b) { return a - b; }},
      {"mul", [](double a, double b) { return a * b; }},
      {"div", [](double a, double b) { return a / b; }},
      {"floordiv", [](double a, double b) { return std::floor(a / b); }},
      {"remainder", [](double a, double b) { return a - b * std::floor(a / b); }}};
  const double a = left.number();
  const double b = right.number();
  const std::map<std::string_view, bool> comparisons{
      {"eq", a == b}, {"ne", a != b}, {"lt", a < b},      {"le", a <= b},
      {"gt", a > b},  {"ge", a >= b}, {"__is__", a == b}, {"__isnot__", a != b}};
  if (comparisons.contains(name)) {
    return truth(comparisons.at(name));
  }
  if (!operations.contains(name)) {
    return std::nullopt;
  }
  const Value result = operations.at(name)(a, b);
  const bool whole = left.as<Index>() != nullptr && right.as<Index>() != nullptr && name != "div";
  return whole ? result.integer() : result;
}

std::optional<Value> binary(std::string_view name, const Value& left, const Value& right) {
  if (is_number(left) && is_number(right)) {
    return arithmetic(name, left, right);
  }
  if ((name == "__is__" || name == "__isnot__") && (left.is_none() || right.is_none())) {
    return truth((left.is_none() == right.is_none()) == (name == "__is__"));
  }
  if ((name == "eq" || name == "ne") && left.as<std::string>() != nullptr &&
      right.as<std::string>() != nullptr) {
    return truth((*left.as<std::string>() == *right.as<std::string>()) == (name == "eq"));
  }
  if (name == "append" && left.as<List>() != nullptr && right.as<List>() == nullptr) {
    require(!left.as<List>()->stored, "it changes the module's own state");
    left.as<List>()->items->push_back(right);
    return left;
  }
  return std::nullopt;
}

std::optional<Value> unary(std::string_view name, const Value& value) {
  if (name == "__not__") {
    return truth(value.integer() == 0);
  }
  if (name == "len") {
    return value.as<List>() != nullptr
               ? std::ssize(value.items())
               : value.tensor().shape[shaped::checked_axis(0, value.tensor().rank())];
  }
  if (name == "neg" && is_number(value)) {
    return arithmetic("sub", Index{0}, value);
  }
  return std::nullopt;
}

void write_in_place(const Value& target, const Value& result) {
  Variable* held = target.variable();
  require(held != nullptr && result.variable() != nullptr, "a tensor is expected");
  require(!held->memory->stored, "it changes the module's own weights or state");
  require(!held->whole && result.tensor().shape == held->tensor.shape,
          "its result does not fit the tensor that it overwrites");
  *held = {result.tensor(), false, held->memory, ++held->memory->writes};
}

}  // namespace

std::optional<Value> plain_operation(std::string_view name, Arguments& arguments) {
  const std::vector<Value>& given = arguments.positional;
  if (name == "format" || name == "warn") {
    return std::string();
  }
  if (given.size() == 1 && arguments.keywords.empty()) {
    return unary(name, given[0]);
  }
  return given.size() == 2 && arguments.keywords.empty() ? binary(name, given[0], given[1])
                                                         : std::nullopt;
}

Value call_operator(shaped::TensorGraph& graph, std::string_view name, Arguments arguments) {
  if (std::optional<Value> result = plain_operation(name, arguments)) {
    return std::move(*result);
  }
  const bool in_place = name.ends_with('_') && !name.ends_with("__");
  const std::string_view plain = name.substr(0, name.size() - (in_place ? 1 : 0));
  for (const Operators* table : {&tensor_operators(), &shape_operators(), &window_operators()}) {
    if (const auto found = table->find(plain); found != table->end()) {
      Value result = found->second(graph, arguments);
      arguments.require_all_taken();
      if (!in_place) {
        return result;
      }
      write_in_place(arguments.take(0), result);
      return arguments.take(0);
    }
  }
  refuse("it is neither affine nor a known activation");
}

}  // namespace kinkbound::io::script
