#include "formats/torch/checkpoint.hpp"

#include <algorithm>
#include <array>

#include "formats/containers/file.hpp"
#include "formats/policy/stored_normaliser.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/layers.hpp"
#include "formats/weights/parametrizations.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxCheckpointDepth = 64;
constexpr size_t kMaxCheckpointPath = 1024;
// Weighs a visit against the other steps that Pickle::spend counts.
constexpr size_t kStepsPerVisit = 16;

Located located_below(const Pickle& pickle, const Located& parent, std::string_view key,
                      const Pickled* value) {
  require(parent.path.size() + key.size() < kMaxCheckpointPath,
          "a name in the file is over the limit of {} bytes", kMaxCheckpointPath);
  pickle.spend(kStepsPerVisit + (parent.path.size() + key.size()) / 2);
  return {joined_name(parent.path, key), value};
}

bool may_hold_tensors(const Pickled& value) {
  return value.kind == Pickled::Kind::object ||
         (!value.items.empty() && value.kind != Pickled::Kind::global);
}

void add_located_entries(const Pickle& pickle, const Located& parent, const Pickled* dictionary,
                         std::vector<Located>& found) {
  for (const auto& [key, value] : pickle.entries(dictionary)) {
    if (may_hold_tensors(*value)) {
      const std::string number = std::to_string(key->integer);
      const bool is_text = key->kind == Pickled::Kind::text;
      found.push_back(located_below(pickle, parent, is_text ? key->text : number, value));
    }
  }
}

bool is_optimiser_state(const Pickle& pickle, const Pickled& value) {
  constexpr std::array<std::string_view, 4> kKeys{"param_groups", "exp_avg", "momentum_buffer",
                                                  "square_avg"};
  return std::ranges::any_of(pickle.entries(&value), [&](const Pickle::Entry& entry) {
    return std::ranges::count(kKeys, entry.key->text) > 0;
  });
}

std::vector<Located> parts_of_module(const Pickle& pickle, const Located& module) {
  std::vector<Located> parts = child_modules(pickle, module);
  for (const char* table : {"_parameters", "_buffers"}) {
    add_located_entries(pickle, module, pickle.attribute(*module.value, table), parts);
  }
  // Hooks keep the weight that they last computed as a plain attribute, which may be out of date.
  const bool has_hooks =
      !pickle.entries(pickle.attribute(*module.value, "_forward_pre_hooks")).empty();
  for (const auto& [key, value] : pickle.entries(module.value->state)) {
    if (is_torch_tensor(*value) && !(has_hooks && (key->text == "weight" || key->text == "bias"))) {
      parts.push_back(located_below(pickle, module, key->text, value));
    }
  }
  return parts;
}

std::vector<Located> parts_of(const Pickle& pickle, const Located& whole) {
  const Pickled& value = *whole.value;
  if (is_torch_module(pickle, value)) {
    return parts_of_module(pickle, whole);
  }
  std::vector<Located> parts;
  if (value.kind == Pickled::Kind::sequence) {
    pickle.spend(value.items.size());
    for (size_t i = 0; i < value.items.size(); ++i) {
      if (may_hold_tensors(*value.items[i])) {
        parts.push_back(located_below(pickle, whole, std::to_string(i), value.items[i]));
      }
    }
  } else if (!is_optimiser_state(pickle, value)) {
    add_located_entries(pickle, whole, &value, parts);
  }
  return parts;
}

struct Contents {
  std::vector<Located> tensors;
  std::vector<Located> modules;
};

void gather_contents(const Pickle& pickle, const Located& at, std::vector<const Pickled*>& above,
                     Contents& contents) {
  if (is_torch_tensor(*at.value)) {
    contents.tensors.push_back(at);
    require_tensor_count(contents.tensors.size());
    return;
  }
  if (std::ranges::count(above, at.value) > 0) {
    return;
  }
  require(above.size() < kMaxCheckpointDepth, "the file nests past the limit of {} levels",
          kMaxCheckpointDepth);
  if (is_torch_module(pickle, *at.value)) {
    contents.modules.push_back(at);
  }
  above.push_back(at.value);
  for (const Located& part : parts_of(pickle, at)) {
    gather_contents(pickle, part, above, contents);
  }
  above.pop_back();
}

Contents contents_of(const Pickle& pickle, const Located& at, std::vector<const Pickled*> above) {
  Contents contents;
  gather_contents(pickle, at, above, contents);
  return contents;
}

// Averaged weights are often kept as a bare list, with no names to go by.
bool names_an_average(std::string_view path) {
  constexpr std::array kWords{"ema", "EMA", "swa", "shadow", "averag"};
  return std::ranges::any_of(
      kWords, [&](const char* word) { return path.find(word) != std::string_view::npos; });
}

bool may_be_statistic(const Located& tensor) {
  const std::string leaf = lower_case(split_name(tensor.path).leaf);
  return leaf.ends_with("mean") || leaf.ends_with("std") || leaf.ends_with("variance");
}

class ModelFinder {
 public:
  ModelFinder(const Pickle& pickle, const Storages& storages, bool layers_chosen)
      : pickle_(pickle), storages_(storages), layers_chosen_(layers_chosen) {}

  Checkpoint find() {
    Checkpoint found;
    found.model = {"", &pickle_.root()};
    while (!is_torch_module(pickle_, *found.model.value) && descend(found.model)) {
    }
    Contents contents = contents_of(pickle_, found.model, above_);
    found.modules = std::move(contents.modules);
    for (const Located& tensor : contents.tensors) {
      add_tensor(tensor, found.weights);
    }
    add_stacked_parametrizations(found.model, found.weights);
    for (const Located& tensor : statistics_) {
      found.weights.beside[tensor.path] = torch_tensor(*tensor.value, tensor.path, storages_);
    }
    if (!found.model.path.empty()) {
      found.assumptions.push_back(fmt::format(
          "the model is the checkpoint's {}{}", in_quotes(found.model.path),
          left_out_.empty() ? "" : ", and these tensors are left out: " + listed(left_out_, 4)));
    }
    return found;
  }

 private:
  [[nodiscard]] size_t weight_count(const Contents& contents) const {
    return std::ranges::count_if(contents.tensors, [&](const Located& tensor) {
      return (weight_word(tensor.path) || names_an_average(tensor.path)) &&
             torch_tensor(*tensor.value, tensor.path, storages_).shape.size() >= 2;
    });
  }

  // Goes down to the only part that holds weights, if there is one.
  bool descend(Located& at) {
    std::vector<const Pickled*> above = above_;
    above.push_back(at.value);
    std::vector<Located> holders;
    std::vector<std::string> models;
    std::vector<std::string> others;
    std::vector<Located> statistics;
    for (const Located& part : parts_of(pickle_, at)) {
      const Contents contents = contents_of(pickle_, part, above);
      const size_t weights = weight_count(contents);
      if (weights > 0) {
        holders.push_back(part);
      } else if (!contents.tensors.empty()) {
        std::ranges::copy_if(contents.tensors, std::back_inserter(statistics), may_be_statistic);
        if (std::ranges::none_of(contents.tensors, policy::is_normaliser_mean, &Located::path)) {
          others.push_back(in_quotes(part.path));
        }
      }
      if (weights > 1) {
        models.push_back(in_quotes(part.path));
      }
    }
    require(models.size() < 2 || layers_chosen_,
            "the checkpoint holds several sets of weights ({}): choose with `layers` "
            "SET.FIRST,SET.SECOND; {}",
            listed(models), models.size() < 2 || layers_chosen_ ? "" : pairs_below(at));
    // A lone matrix may have its fellow layer beside it in a form that has no name to go by.
    if (holders.size() != 1 || is_torch_tensor(*holders[0].value) ||
        (models.empty() && !is_torch_module(pickle_, *holders[0].value))) {
      return false;
    }
    left_out_.insert(left_out_.end(), others.begin(), others.end());
    statistics_.insert(statistics_.end(), statistics.begin(), statistics.end());
    above_ = std::move(above);
    at = holders[0];
    return true;
  }

  [[nodiscard]] std::string pairs_below(const Located& at) const {
    NamedTensors all;
    for (const Located& tensor : contents_of(pickle_, at, above_).tensors) {
      all.tensors[tensor.path] = torch_tensor(*tensor.value, tensor.path, storages_);
    }
    apply_parametrizations(all);
    return candidate_pairs(named_layers(all));
  }

  void add_tensor(const Located& tensor, NamedTensors& weights) const {
    // AveragedModel's count of steps.
    if (split_name(tensor.path).leaf == "n_averaged") {
      return;
    }
    const std::string fault = torch_tensor_fault(*tensor.value);
    require(fault.empty() || layers_chosen_, "tensor {} {}", in_quotes(tensor.path), fault);
    require(
        weights.tensors.emplace(tensor.path, torch_tensor(*tensor.value, tensor.path, storages_))
            .second,
        "the file has two tensors named {}", in_quotes(tensor.path));
  }

  // A second parametrization with no tensors shows only in the state dict's list of modules.
  void add_stacked_parametrizations(const Located& model, NamedTensors& weights) const {
    for (const auto& entry : pickle_.entries(pickle_.attribute(*model.value, "_metadata"))) {
      const std::string_view name = entry.key->text;
      if (name.ends_with("parametrizations.weight.1") ||
          name.ends_with("parametrizations.bias.1")) {
        weights.tensors.try_emplace(
            located_below(pickle_, model, name, nullptr).path,
            LazyTensor{{}, [](double*) { refuse("stacked parametrizations are not read"); }});
      }
    }
  }

  const Pickle& pickle_;
  const Storages& storages_;
  bool layers_chosen_;
  std::vector<const Pickled*> above_;
  std::vector<std::string> left_out_;
  std::vector<Located> statistics_;
};

}  // namespace

bool is_compiled_module(const Pickled& value) {
  return value.kind == Pickled::Kind::object && !value.arguments->items.empty() &&
         python_name(value) == "torch._dynamo.eval_frame.OptimizedModule";
}

bool is_torch_module(const Pickle& pickle, const Pickled& value) {
  return is_compiled_module(value) || (pickle.attribute(value, "_modules") != nullptr &&
                                       pickle.attribute(value, "_parameters") != nullptr);
}

std::vector<Located> child_modules(const Pickle& pickle, const Located& module) {
  if (is_compiled_module(*module.value)) {
    return {located_below(pickle, module, "_orig_mod", module.value->arguments->items[0])};
  }
  std::vector<Located> children;
  add_located_entries(pickle, module, pickle.attribute(*module.value, "_modules"), children);
  return children;
}

Checkpoint find_checkpoint(const Pickle& pickle, const Storages& storages, bool layers_chosen) {
  return ModelFinder(pickle, storages, layers_chosen).find();
}

}  // namespace kinkbound::io
