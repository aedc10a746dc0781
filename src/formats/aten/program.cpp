#include "formats/aten/program.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"

namespace kinkbound::io::aten {
namespace {

constexpr size_t kMostOutputs = 4096;
constexpr size_t kMostStateTensors = 32;

using NamedValues = std::vector<std::pair<std::string, Value>>;

/// The length of the first axis if all have the same, and else 1.
Index shared_rows(const Shapes& shapes) {
  const auto has_rows = [&](const Shape& shape) {
    return !shape.empty() && shape[0] == shapes[0][0];
  };
  return std::ranges::all_of(shapes, has_rows) ? shapes[0][0] : 1;
}

std::vector<Value> split_input(shaped::TensorGraph& graph, const Tensor& all,
                               const Shapes& shapes) {
  const Index rows = shared_rows(shapes);
  const Tensor table = shaped::reshaped(all, {rows, -1});
  std::vector<Value> inputs;
  Index end = 0;
  for (const Shape& shape : shapes) {
    const Index first = std::exchange(end, end + shaped::entry_count(shape) / rows);
    inputs.push_back(fresh(
        shaped::reshaped(shapes.size() == 1 ? table : graph.slice(table, 1, first, end), shape)));
  }
  return inputs;
}

/// Under their keys or their numbers, with dots between.
// NOLINTNEXTLINE(misc-no-recursion): lists nest only a few levels
void list_outputs(const Value& value, const std::string& path, NamedValues& outputs) {
  const List* list = value.as<List>();
  if (list == nullptr || list->items->empty()) {
    require(outputs.size() < kMostOutputs, "it returns over the limit of {} values", kMostOutputs);
    outputs.emplace_back(path.empty() ? "0" : path, value);
    return;
  }
  for (size_t k = 0; k < list->items->size(); ++k) {
    const std::string key = list->keys ? list->keys->at(k) : std::to_string(k);
    list_outputs((*list->items)[k], path.empty() ? key : fmt::format("{}.{}", path, key), outputs);
  }
}

NamedValues returned_tensors(const Value& returned) {
  NamedValues outputs;
  list_outputs(returned, "", outputs);
  std::erase_if(outputs, [](const auto& output) {
    return output.second.variable() == nullptr && !output.second.template is<Unknown>();
  });
  return outputs;
}

/// Moves the last outputs that have the shapes of the last inputs, with one of each to spare.
void take_state(Machine& machine, NamedValues& outputs, Shapes shapes, std::vector<Tensor>& state) {
  for (; outputs.size() > 1 && shapes.size() > 1 && outputs.back().second.varies() &&
         machine.read(outputs.back().second).shape == shapes.back();
       outputs.pop_back(), shapes.pop_back()) {
    state.insert(state.begin(), machine.read(outputs.back().second));
  }
}

std::vector<Value> chosen_outputs(const NamedValues& outputs, std::string_view choice,
                                  bool is_recurrent) {
  if (choice.empty() && outputs.size() == 1) {
    return {outputs[0].second};
  }
  std::vector<std::string> names;
  std::ranges::transform(outputs, std::back_inserter(names),
                         [](const auto& output) { return in_quotes(output.first); });
  std::vector<Value> chosen;
  const std::string text = fmt::format("{},", choice.empty() ? "logits" : choice);
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(rest.find(',') + 1)) {
    const auto found =
        std::ranges::find(outputs, rest.substr(0, rest.find(',')), &NamedValues::value_type::first);
    require(found != outputs.end(),
            "the module returns {} tensors: choose with `graph_output` among {}{}", outputs.size(),
            listed(names), is_recurrent ? ", or give `state` if it takes the last ones back" : "");
    chosen.push_back(found->second);
  }
  return chosen;
}

Tensor joined_output(Machine& machine, const std::vector<Value>& outputs) {
  std::vector<Tensor> parts;
  Shapes shapes;
  for (const Value& output : outputs) {
    shapes.push_back(parts.emplace_back(machine.read(output)).shape);
  }
  if (parts.size() == 1) {
    return parts[0];
  }
  for (Tensor& part : parts) {
    part = shaped::reshaped(part, {shared_rows(shapes), -1});
  }
  return machine.graph.concatenate(parts, 1);
}

}  // namespace

ShapeReader Program::reader() {
  return [this](const Shapes& shapes) { return attempt(shapes); };
}

Reading Program::follow(Machine& machine, const Shapes& shapes) {
  shaped::TensorGraph& graph = machine.graph;
  const Index count = graph.input().shape[0];
  Index given = count;
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views
  for (auto part = kept_.rbegin(); part != kept_.rend(); ++part) {
    Memory& memory = *part->first;
    const Index end = std::exchange(given, given - shaped::entry_count(part->second));
    memory.contents = shaped::reshaped(graph.slice(graph.input(), 0, given, end), part->second);
    memory.stored = false;
    memory.writes_seen = ++*memory.writes;
  }
  const Tensor all = kept_.empty() ? graph.input() : graph.slice(graph.input(), 0, 0, given);
  NamedValues outputs = returned_tensors(forward_(machine, split_input(graph, all, shapes)));
  std::vector<Tensor> parts;
  if (shared_rows(shapes) == 1 && (outputs_.empty() || wants_state_ || machine.is_recurrent)) {
    take_state(machine, outputs, shapes, parts);
  }
  for (const auto& [memory, shape] : kept_) {
    parts.push_back(machine.next_state(*memory));
  }
  const Tensor output =
      joined_output(machine, chosen_outputs(outputs, outputs_, machine.is_recurrent));
  if (parts.empty()) {
    return {graph.finish(output, false), shapes, machine.uses_axes, machine.uses_axes,
            output.rank() > 1 && output.shape[0] == 1};
  }
  parts.insert(parts.begin(), output);
  for (Tensor& part : parts) {
    part = shaped::reshaped(part, {-1});
  }
  // A state has a batch of its own length, so no other lengths are tried.
  Reading step{graph.finish_whole(graph.concatenate(parts, 0)), shapes, false, false};
  step.model.state.size = step.model.graph.outputs() - parts[0].shape[0];
  return step;
}

// NOLINTNEXTLINE(misc-no-recursion): once, and once for each part of a state
std::optional<Reading> Program::attempt(const Shapes& shapes) {
  Index count = 0;
  std::vector<std::string> texts;
  for (const Shape& shape : shapes) {
    count += shaped::entry_count(shape);
    texts.push_back(shape_text(shape));
  }
  for (const auto& [memory, shape] : kept_) {
    count += shaped::entry_count(shape);
  }
  Machine machine(count, style_);
  try {
    return follow(machine, shapes);
  } catch (const FoundState& found) {
    require(kept_.size() < kMostStateTensors, "the module's state is over the limit of {} tensors",
            kMostStateTensors);
    kept_.emplace_back(found.memory, found.memory->contents.shape);
    return attempt(shapes);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    const auto says = [&](const char* words) { return message.find(words) < message.size(); };
    // A weight that the code works out, such as a normalised one, has to be a constant.
    if (machine.graph.made_nodes_of_constants()) {
      style_.works_out_constants = true;
      std::optional<Reading> again = attempt(shapes);
      style_.works_out_constants = again.has_value();
      return again;
    }
    // Another shape would run into the same limit.
    if (says("limit") && !says("shape")) {
      throw;
    }
    if (machine.progress > progress_) {
      progress_ = machine.progress;
      refusal_ = fmt::format("with an input of {}, {}", listed(texts), message);
    }
    return std::nullopt;
  }
}

GraphModel Program::model_of(std::optional<Reading> reading, bool shape_is_guessed) const {
  const bool of_shapes = refusal_.find("shape") != std::string::npos ||
                         refusal_.find("is given") != std::string::npos || progress_ < 0;
  if (!reading) {
    refuse("{}{}", refusal_,
           shape_is_guessed && of_shapes ? "; give its shape with `input_shape`" : "");
  }
  return std::move(reading->model);
}

}  // namespace kinkbound::io::aten
