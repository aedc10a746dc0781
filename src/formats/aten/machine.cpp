#include "formats/aten/machine.hpp"

#include <algorithm>

#include "formats/aten/operators.hpp"
#include "formats/containers/file.hpp"

namespace kinkbound::io::aten {
namespace {

std::vector<std::string_view> words_of(std::string_view text, char between) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(between)));
    text.remove_prefix(std::min(words.back().size() + 1, text.size()));
  }
  return words;
}

const Operator* find_operator(std::string_view name) {
  static const auto table = [] {
    std::map<std::string_view, Operator> rows;
    for (const Operators& part :
         {activation_operators(), arithmetic_operators(), creation_operators(),
          indexing_operators(), normalisation_operators(), product_operators(),
          recurrent_operators(), reduction_operators(), resampling_operators(), view_operators(),
          window_operators()}) {
      for (const Operator& row : part) {
        for (const std::string_view each : words_of(row.names, ' ')) {
          rows.emplace(each, row);
        }
      }
    }
    return rows;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

void bind_arguments(const Operator& row, Arguments arguments, Call& call) {
  const std::vector<std::string_view> parameters = words_of(row.parameters, ' ');
  require(arguments.positional.size() <= parameters.size(), "it is read with at most {} arguments",
          parameters.size());
  for (size_t place = 0; place < parameters.size(); ++place) {
    const std::vector<std::string_view> names = words_of(parameters[place], '|');
    if (place < arguments.positional.size()) {
      call.given[names[0]] = std::move(arguments.positional[place]);
    }
    for (const std::string_view name : names) {
      const auto found = arguments.keywords.find(name);
      if (found != arguments.keywords.end() && !call.given.contains(names[0])) {
        call.given[names[0]] = std::move(arguments.keywords.extract(found).mapped());
      }
    }
  }
  require(arguments.keywords.empty(), "its argument {} is not read",
          in_quotes(arguments.keywords.empty() ? "" : arguments.keywords.begin()->first));
}

/// The arguments, with the items of those that are lists.
std::vector<Value> operands_of(const Arguments& arguments) {
  std::vector<Value> operands = arguments.positional;
  for (const auto& [keyword, value] : arguments.keywords) {
    operands.push_back(value);
  }
  for (size_t k = operands.size(); k-- > 0;) {
    if (const Value list = operands[k]; list.is<List>()) {
      operands.insert(operands.end(), list.items().begin(), list.items().end());
    }
  }
  return operands;
}

/// In the units of `TensorGraph::spend`. An operator may read much, and make little.
Index work_of(const std::vector<Value>& operands) {
  Index work = 0;
  for (const Value& operand : operands) {
    const Variable* held = operand.variable();
    work += 16 + (held != nullptr ? entry_count(held->tensor.shape) / 8 : 0);
  }
  return work;
}

Value promoted(const Call& call, const Value& result) {
  Type type = Type::boolean;
  for (const char* operand : {"self", "other", "min", "max"}) {
    type = std::max(type, call[operand].type());
  }
  return fresh(conformed(call.graph, result.tensor(), type), type);
}

bool works_in_place(std::string_view name) { return name.ends_with('_') && !name.ends_with("__"); }

}  // namespace

const Value& Call::operator[](std::string_view parameter) const {
  static const Value none;
  const auto found = given.find(parameter);
  return found == given.end() ? none : found->second;
}

double Call::number(std::string_view parameter, double absent) const {
  return (*this)[parameter].is_none() ? absent : (*this)[parameter].number();
}

Index Call::integer(std::string_view parameter, Index absent) const {
  return (*this)[parameter].is_none() ? absent : (*this)[parameter].integer();
}

bool Call::flag(std::string_view parameter, bool absent) const {
  return integer(parameter, absent ? 1 : 0) != 0;
}

std::string Call::text(std::string_view parameter, const char* absent) const {
  const Value& value = (*this)[parameter];
  require(value.is_none() || value.is<std::string>(), "its {} is no text", parameter);
  return value.is_none() ? absent : *value.as<std::string>();
}

size_t Call::axis(std::string_view parameter, Index absent) const {
  return checked_axis(integer(parameter, absent), self().rank());
}

void Machine::refresh(Variable& variable) {
  const Memory& memory = *variable.memory;
  if (variable.writes_seen == *memory.writes || memory.writes_seen != *memory.writes) {
    return;
  }
  const Shape shape = variable.tensor.shape;
  variable.tensor = variable.places ? graph.select(memory.contents, {shape, *variable.places})
                                    : reshaped(memory.contents, shape);
  variable.writes_seen = memory.writes_seen;
  variable.origin.clear();
}

Tensor Machine::read(const Value& value) {
  if (Variable* variable = value.variable()) {
    refresh(*variable);
  }
  return value.tensor();
}

void Machine::write(const Value& target, const Value& result) {
  Variable* held = target.variable();
  const Shape shape = read(target).shape;
  require(held != nullptr, "a tensor is expected");
  Memory& memory = *held->memory;
  if (memory.stored && memory.own && result.varies()) {
    throw FoundState{held->memory};
  }
  require(!memory.stored, "it changes the module's own weights or state");
  require(result.tensor().shape == shape && result.type() <= held->type,
          "its result does not fit the tensor that it overwrites");
  held->tensor = result.tensor();
  held->origin.clear();
  memory.contents = held->places
                        ? overwritten(graph, memory.contents, {shape, *held->places}, held->tensor)
                        : held->tensor;
  held->writes_seen = memory.writes_seen = ++*memory.writes;
}

void Machine::replace_kept(const Value& old, const Value& replacement) {
  const Variable* held = old.variable();
  require(held != nullptr && held->memory->own && replacement.variable() != nullptr &&
              (replacement.varies() || !held->memory->stored),
          "it changes its own state, and only a tensor that the input reaches is read as one");
  if (held->memory->stored) {
    throw FoundState{held->memory};
  }
  require(read(replacement).shape == held->tensor.shape,
          "shapes do not match: its state of {} becomes {}", shape_text(held->tensor.shape),
          shape_text(replacement.tensor().shape));
  replacements_[held->memory.get()] = replacement;
}

Tensor Machine::next_state(const Memory& memory) {
  const auto found = replacements_.find(&memory);
  require(found != replacements_.end() || memory.writes_seen == *memory.writes,
          "its state may have been overwritten through a view");
  return found != replacements_.end() ? read(found->second) : memory.contents;
}

Value Machine::dispatch(std::string_view name, Arguments arguments) {
  const bool in_place = works_in_place(name);
  for (const Value& operand : operands_of(arguments)) {
    in_float64_ =
        in_float64_ || (operand.variable() != nullptr && operand.variable()->memory->wide);
  }
  Call call{graph, name.substr(0, name.size() - (in_place ? 1 : 0)), in_float64_};
  const Operator* row = find_operator(call.name);
  read_only_if(row != nullptr, kNotAffine);
  auto out = arguments.keywords.extract("out");
  const bool varies = std::ranges::any_of(operands_of(arguments), &Value::varies);
  bind_arguments(*row, std::move(arguments), call);

  Value result = row->lower(call);
  if ((row->traits & kPromotes) != 0) {
    result = promoted(call, result);
  }
  const Variable* made = result.variable();
  if (made != nullptr && !result.varies() && made->type == Type::real &&
      (row->traits & kExact) == 0) {
    graph.assume_rounding();
  }
  const bool one_vector = made != nullptr && made->tensor.rank() > 0 &&
                          made->tensor.shape.back() == entry_count(made->tensor.shape);
  is_recurrent = is_recurrent || (row->traits & kRecurrent) != 0;
  uses_axes = uses_axes || (varies && ((row->traits & kByVector) == 0 || !one_vector));

  if (!in_place && (out.empty() || out.mapped().is_none())) {
    return result;
  }
  Value target = in_place ? call["self"] : out.mapped();
  Variable* held = target.variable();
  if (in_place && made != nullptr && held != nullptr && made->memory == held->memory) {
    // t_() and the like turn the tensor into another view, and write nothing.
    require(!held->memory->stored || made->tensor.numbers == held->tensor.numbers,
            "it changes the module's own weights or state");
    require(!held->memory->stored || made->tensor.shape == held->tensor.shape,
            "it changes the shape of the module's own weights or state");
    *held = Variable(*made);
  } else {
    write(target, result);
  }
  return target;
}

Value Machine::call(std::string_view name, Arguments arguments, const std::string& place) {
  const auto blamed = [&](const InputError& error) {
    return fmt::format("operator {} in {}: {}", in_quotes(name), place, error.what());
  };
  std::vector<Value> operands;
  const bool writes = name.ends_with('_') || arguments.keywords.contains("out");
  const bool on_list = !arguments.positional.empty() && arguments.positional[0].is<List>();
  try {
    operands = operands_of(arguments);
    graph.spend(work_of(operands));
    if (arguments.keywords.empty()) {
      if (std::optional<Value> result = python_operation(name, arguments.positional)) {
        return std::move(*result);
      }
    }
    const auto unknown = std::ranges::find_if(operands, &Value::is<Unknown>);
    if (unknown != operands.end() && !writes && (!on_list || find_operator(name) != nullptr)) {
      return *unknown;
    }
    for (const Value& operand : operands) {
      if (Variable* variable = operand.variable()) {
        refresh(*variable);
      }
    }
    Value result = dispatch(name, std::move(arguments));
    ++progress;
    return result;
  } catch (const NotRead& error) {
    // An operator on a list may change it, and so may one on the module's own tensors alone.
    if (writes || on_list || std::ranges::none_of(operands, &Value::varies)) {
      refuse("{}", blamed(error));
    }
    ++progress;
    return Unknown{blamed(error)};
  } catch (const InputError& error) {
    refuse("{}", blamed(error));
  }
}

}  // namespace kinkbound::io::aten
