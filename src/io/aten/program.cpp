#include "io/aten/program.hpp"

#include <algorithm>

#include "io/file.hpp"
#include "io/layer_names.hpp"

namespace kinkbound::io::aten {
namespace {

constexpr size_t kMostOutputs = 4096;

using NamedValues = std::vector<std::pair<std::string, Value>>;

/// The length of the first axis if all have the same, and else 1.
Index shared_rows(const Shapes& shapes) {
  const auto has_rows = [&](const Shape& shape) {
    return !shape.empty() && shape[0] == shapes[0][0];
  };
  return std::ranges::all_of(shapes, has_rows) ? shapes[0][0] : 1;
}

std::vector<Value> split_input(shaped::TensorGraph& graph, const Shapes& shapes) {
  const Index rows = shared_rows(shapes);
  const Tensor table = shaped::reshaped(graph.input(), {rows, -1});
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

std::vector<Value> chosen_outputs(const Value& returned, std::string_view choice) {
  NamedValues outputs;
  list_outputs(returned, "", outputs);
  std::erase_if(outputs, [](const auto& output) {
    return output.second.variable() == nullptr && !output.second.template is<Unknown>();
  });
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
            "the module returns {} tensors: choose with `graph_output` among {}", outputs.size(),
            listed(names));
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

// NOLINTNEXTLINE(misc-no-recursion): once
std::optional<Reading> Program::attempt(const Shapes& shapes) {
  Index count = 0;
  std::vector<std::string> texts;
  for (const Shape& shape : shapes) {
    count += shaped::entry_count(shape);
    texts.push_back(shape_text(shape));
  }
  Machine machine(count, style_);
  try {
    const Value returned = forward_(machine, split_input(machine.graph, shapes));
    const Tensor output = joined_output(machine, chosen_outputs(returned, outputs_));
    return Reading{machine.graph.finish(output, false), shapes, machine.uses_axes,
                   machine.uses_axes, output.rank() > 1 && output.shape[0] == 1};
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    const auto says = [&](const char* words) { return message.find(words) < message.size(); };
    // A weight that the code works out, such as a normalised one, has to be a constant.
    if (machine.graph.left_constants_unfolded()) {
      style_.folds_constants = true;
      std::optional<Reading> folded = attempt(shapes);
      style_.folds_constants = folded.has_value();
      return folded;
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
