#include "formats/torch_export/graph.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/torch_export/idioms.hpp"

// NOLINTBEGIN(misc-no-recursion): the JSON's levels are limited
namespace kinkbound::io::exported {
namespace {

using aten::Value;

constexpr size_t kMostNodes = 100'000;
constexpr int kPositional = 1;

/// A union is an object with one key, such as "as_int".
std::pair<std::string, const Json&> alternative(const Json& choice) {
  require(choice.is_object() && choice.size() == 1, "the exported graph is damaged");
  return {choice.begin().key(), choice.front()};
}

double real_from(const Json& number) {
  if (number == "Infinity" || number == "-Infinity") {
    return number == "Infinity" ? HUGE_VAL : -HUGE_VAL;
  }
  require(number.is_number(), "an argument is no finite number");
  return number.get<double>();
}

Value argument_of(const Json& argument, const Scope& scope);

/// `kind` is that of one item, without "as_".
Value item_of(const std::string& kind, const Json& item, const Scope& scope) {
  if (kind == "tensor" || kind == "name") {
    const std::string name = kind == "name" ? item : item.at("name");
    const auto found = scope.find(name);
    require(found != scope.end(), "the exported graph has no value {}", in_quotes(name));
    return found->second;
  }
  if (kind.starts_with("sym_") || kind == "optional_tensor") {
    return argument_of(item, scope);
  }
  if (kind == "int") {
    return item.get<Index>();
  }
  if (kind == "scalar_type") {
    // The archive counts from 1, and leaves out the quantised types before bfloat16.
    const Index number = std::clamp<Index>(item.get<Index>(), 0, 100);
    return number == 13 ? 15 : number - 1;
  }
  if (kind == "float") {
    return real_from(item);
  }
  if (kind == "bool") {
    return item.get<bool>();
  }
  if (kind == "string" || kind == "device") {
    return kind == "string" ? item.get<std::string>().substr(0, 256) : "device";
  }
  if (kind == "none" || kind == "layout" || kind == "memory_format") {
    return {};
  }
  return aten::Unknown{fmt::format("an argument of the kind {} is not read", in_quotes(kind))};
}

Value argument_of(const Json& argument, const Scope& scope) {
  const auto [key, held] = alternative(argument);
  const std::string kind = key.substr(std::min<size_t>(key.size(), 3));
  if (!held.is_array()) {
    return item_of(kind, held, scope);
  }
  std::vector<Value> items;
  for (const Json& item : held) {
    items.push_back(item_of(kind.substr(0, kind.size() - 1), item, scope));
  }
  return aten::list_of(std::move(items));
}

Value part_of(const Value& whole, size_t place, size_t count) {
  if (whole.is<aten::Unknown>()) {
    return whole;
  }
  require(whole.items().size() == count, "shapes do not match: it makes {} parts, and not {}",
          whole.items().size(), count);
  return whole.items()[place];
}

void bind_output(const Json& output, const Value& value, Scope& scope) {
  const auto [key, held] = alternative(output);
  if (key == "as_tensor" || key == "as_name") {
    scope[key == "as_name" ? held : held.at("name")] = value;
  } else if (key == "as_tensors") {
    for (size_t k = 0; k < held.size(); ++k) {
      scope[held.at(k).at("name")] = part_of(value, k, held.size());
    }
  } else if (key.starts_with("as_sym_") && held.is_object()) {
    bind_output(held, value, scope);
  }
}

/// The table's name for "torch.ops.aten.add.Tensor" or "_operator.mul". Any other is left whole.
std::string operator_name(const std::string& target) {
  static const std::map<std::string_view, std::string> renamed{
      {"_operator.truediv", "div"}, {"_operator.mod", "remainder"}, {"_operator.and_", "__and__"},
      {"_operator.or_", "__or__"},  {"torch.sym_max", "max"},       {"torch.sym_min", "min"}};
  if (const auto found = renamed.find(target); found != renamed.end()) {
    return found->second;
  }
  for (const std::string_view prefix : {"torch.ops.aten.", "_operator."}) {
    if (target.starts_with(prefix)) {
      return target.substr(prefix.size(), target.find('.', prefix.size()) - prefix.size());
    }
  }
  refuse("operator {} is no ATen operator, and is not read", in_quotes(target));
}

/// The path of the innermost module, from "KEY,PATH,CLASS;...".
std::string module_path(const Json& node) {
  const std::string stack = node.at("metadata").value("nn_module_stack", "");
  const size_t first = stack.find(',', stack.rfind(';') + 1) + 1;
  return stack.substr(first, std::min<size_t>(stack.find(',', first) - first, 256));
}

void resize_batch(const std::string& name, aten::Arguments& arguments, Batch batch) {
  static const std::set<std::string_view> views{"view", "reshape", "_unsafe_view"};
  static const std::set<std::string_view> makers{
      "expand", "zeros", "ones", "empty", "full", "new_zeros", "new_ones", "new_empty", "new_full"};
  Value* list = nullptr;
  bool varies = false;
  const auto look_at = [&](Value& argument) {
    list = argument.is<aten::List>() ? &argument : list;
    varies = varies || argument.varies();
  };
  std::ranges::for_each(arguments.positional, look_at);
  std::ranges::for_each(arguments.keywords, [&](auto& entry) { look_at(entry.second); });
  if (batch.wanted == batch.exported || list == nullptr || list->items().empty() ||
      !(makers.contains(name) || (views.contains(name) && varies))) {
    return;
  }
  std::vector<Value> sizes = list->items();
  const Index first = std::min(sizes[0].integer(), kMaxElements);
  if (first > 0 && first % batch.exported == 0) {
    sizes[0] = first / batch.exported * batch.wanted;
    *list = aten::list_of(std::move(sizes));
  }
}

/// torch.no_grad() and the like wrap their block in a graph of its own.
std::vector<Value> follow_block(const Json& inputs, const Scope& outer, aten::Machine& machine,
                                Batch batch) {
  const Json& graph = inputs.at(1).at("arg").at("as_graph").at("graph");
  Scope scope;
  for (size_t k = 0; k < graph.at("inputs").size(); ++k) {
    bind_output(graph.at("inputs").at(k), argument_of(inputs.at(k + 2).at("arg"), outer), scope);
  }
  return follow_graph(graph, std::move(scope), machine, batch);
}

aten::Arguments arguments_of(const Json& node, const Scope& scope) {
  const bool is_aten = node.at("target").get<std::string>().starts_with("torch.ops.");
  aten::Arguments arguments;
  for (const Json& input : node.at("inputs")) {
    Value value = argument_of(input.at("arg"), scope);
    // Older archives do not tell the kind, but name the arguments of each ATen operator.
    if (!is_aten || (input.contains("kind") && input.at("kind") == kPositional)) {
      arguments.positional.push_back(std::move(value));
    } else {
      arguments.keywords[input.at("name")] = std::move(value);
    }
  }
  return arguments;
}

Value node_result(const Json& node, const Scope& scope, const Idioms& idioms,
                  aten::Machine& machine, Batch batch) {
  std::string name = operator_name(node.at("target"));
  aten::Arguments arguments;
  if (const std::optional<Idiom> idiom = idioms.ending_in(node)) {
    name = idiom->name;
    for (const Json& argument : idiom->arguments) {
      arguments.positional.push_back(argument_of(argument, scope));
    }
  } else {
    arguments = arguments_of(node, scope);
  }
  resize_batch(name, arguments, batch);
  const std::string path = module_path(node);
  machine.graph.name(path);
  return machine.call(name, std::move(arguments),
                      path.empty() ? "the module" : "module " + in_quotes(path));
}

}  // namespace

std::vector<Value> follow_graph(const Json& graph, Scope scope, aten::Machine& machine,
                                Batch batch) {
  require(graph.at("nodes").size() <= kMostNodes,
          "the exported graph is over the limit of {} nodes", kMostNodes);
  const Idioms idioms(graph);
  for (const Json& node : graph.at("nodes")) {
    const std::string target = node.at("target");
    const Json& outputs = node.at("outputs");
    if (target.starts_with("torch.ops.aten._assert_") ||
        target.starts_with("torch.ops.aten.sym_constrain_")) {
      continue;
    }
    const bool is_block = target == "torch.ops.higher_order.wrap_with_set_grad_enabled";
    const Value result = is_block
                             ? aten::list_of(follow_block(node.at("inputs"), scope, machine, batch))
                             : node_result(node, scope, idioms, machine, batch);
    for (size_t k = 0; k < outputs.size(); ++k) {
      const bool is_part =
          outputs.size() > 1 || (is_block && !outputs.at(0).contains("as_tensors"));
      if (!outputs.at(k).contains("as_none")) {
        bind_output(outputs.at(k), is_part ? part_of(result, k, outputs.size()) : result, scope);
      }
    }
  }
  std::vector<Value> results;
  for (const Json& output : graph.at("outputs")) {
    results.push_back(argument_of(output, scope));
  }
  return results;
}

}  // namespace kinkbound::io::exported
// NOLINTEND(misc-no-recursion)
