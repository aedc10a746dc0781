#include "formats/policy/stored_normaliser.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/containers/file.hpp"
#include "formats/stored/earlier.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/named_layers.hpp"

namespace kinkbound::io::policy {
namespace {

struct Library {
  const char* name;
  const char* mean;
  const char* scatter;
  std::array<const char*, 2> unused;
};

constexpr Library kRslRl{"rsl_rl", "_mean", "_std", {"_var", "count"}};
constexpr Library kSkrl{"skrl", "running_mean", "running_variance", {"current_count", "count"}};

struct StoredNormaliser {
  const Library* library;
  std::string path;
  const LazyTensor* mean;
  const LazyTensor* scatter;

  /// The constants are the libraries' defaults: a state dict does not hold them.
  [[nodiscard]] Normaliser decoded() const {
    const std::string title =
        fmt::format("{}'s normaliser{}", library->name, path.empty() ? "" : " " + in_quotes(path));
    const Vector means = flat_values(*mean);
    const Vector scatters = flat_values(*scatter);
    require(means.size() > 0 && means.size() == scatters.size(),
            "{} has {} means and {} deviations", title, means.size(), scatters.size());
    if (library == &kRslRl) {
      return {means, scatters.array() + 1e-2, Vector::Constant(means.size(), HUGE_VAL), title};
    }
    return {means, scatters.array().sqrt() + 1e-8, Vector::Constant(means.size(), 5), title};
  }
};

std::vector<StoredNormaliser> stored_normalisers(const NamedTensors& file) {
  std::vector<StoredNormaliser> found;
  for (const auto* tensors : {&file.tensors, &file.beside}) {
    for (const auto& [name, tensor] : *tensors) {
      const auto [parent, leaf] = split_name(name);
      for (const Library* library : {&kRslRl, &kSkrl}) {
        if (leaf != library->mean) {
          continue;
        }
        if (const auto scatter = tensors->find(joined_name(parent, library->scatter));
            scatter != tensors->end()) {
          found.push_back({library, std::string(parent), &tensor, &scatter->second});
        }
      }
    }
  }
  return found;
}

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(
      words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

enum class Owner : std::uint8_t { unknown, another, this_network };

/// Going by the names that the versions of rsl_rl and skrl give to networks and normalisers.
Owner owner_of(std::string_view normaliser, std::string_view layer) {
  const auto [holder, leaf] = split_name(normaliser);
  if (!is_below(layer, holder)) {
    return mentions(holder, {"_state_dict", "critic"}) ? Owner::another : Owner::unknown;
  }
  const std::string_view network = layer.substr(holder.size());
  const bool acts = !mentions(network, {"critic", "value", "teacher", "discriminator"});
  if (leaf.ends_with("_obs_normalizer")) {
    const std::string_view named = leaf.substr(0, leaf.find("_obs_normalizer"));
    return mentions(network, {named}) ? Owner::this_network : Owner::another;
  }
  if (leaf == "critic_obs_norm_state_dict" || leaf == "privileged_obs_norm_state_dict") {
    return mentions(network, {"critic", "teacher"}) ? Owner::this_network : Owner::another;
  }
  constexpr std::array<std::string_view, 5> kOfTheActor{"obs_norm_state_dict", "obs_normalizer",
                                                        "normalizer", "observation_preprocessor",
                                                        "state_preprocessor"};
  if (acts && std::ranges::count(kOfTheActor, leaf) > 0) {
    return Owner::this_network;
  }
  return acts && mentions(leaf, {"critic", "value", "amp_", "reward", "shared_state"})
             ? Owner::another
             : Owner::unknown;
}

/// A block that starts further on does not take the observations.
bool starts_its_network(const NamedTensors& file, std::string_view first_layer) {
  return std::ranges::none_of(named_layers(file), [&](const Layer& layer) {
    return split_name(layer.prefix).parent == split_name(first_layer).parent &&
           numbered_in_order(layer.prefix, first_layer);
  });
}

/// A mean of the inputs, as rl_games and many training scripts keep one. A batch norm's is none.
std::optional<std::string> other_mean(const NamedTensors& file, std::string_view first_layer,
                                      Index inputs) {
  for (const auto* tensors : {&file.tensors, &file.beside}) {
    for (const auto& [name, tensor] : *tensors) {
      const NameParts parts = split_name(name);
      const auto has = [&](const char* leaf) {
        return tensors->contains(joined_name(parts.parent, leaf));
      };
      if (lower_case(parts.leaf).ends_with("mean") && element_count(tensor.shape) == inputs &&
          !is_below(first_layer, name) && !has("num_batches_tracked") && !has("weight") &&
          !has(kRslRl.scatter) && !has(kSkrl.scatter) &&
          !mentions(name, {"value", "reward", "action", "moving_mean"})) {
        return name;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_normaliser_mean(std::string_view name) {
  const std::string_view leaf = split_name(name).leaf;
  return leaf == kRslRl.mean || leaf == kSkrl.mean;
}

NamedTensors without_normalisers(NamedTensors file) {
  for (const StoredNormaliser& stored : stored_normalisers(file)) {
    const Library& library = *stored.library;
    for (const char* leaf : {library.mean, library.scatter, library.unused[0], library.unused[1]}) {
      file.tensors.erase(joined_name(stored.path, leaf));
    }
  }
  return file;
}

void apply_stored_normaliser(GraphModel& model, const NamedTensors& file,
                             std::string_view first_layer, const ReadOptions& options) {
  const Index inputs = model.graph.inputs();
  std::vector<StoredNormaliser> stored = stored_normalisers(file);
  const auto owner = [&](const StoredNormaliser& one) { return owner_of(one.path, first_layer); };
  std::erase_if(stored, [&](const auto& one) { return owner(one) == Owner::another; });
  // Where skrl has both, the policy takes the observations and the critic the states.
  std::ranges::stable_sort(stored, {}, [&](const StoredNormaliser& one) {
    return std::pair(owner(one) != Owner::this_network, one.path.ends_with("state_preprocessor"));
  });
  const std::optional<std::string> held =
      stored.empty() ? other_mean(file, first_layer, inputs) : stored[0].path;
  if (!held || !starts_its_network(file, first_layer)) {
    return;
  }
  GraphModel without = model;
  note_missing_normaliser("the file holds " + in_quotes(*held), options, without);
  if (!options.normalize.empty() || stored.empty() || owner(stored[0]) != Owner::this_network ||
      element_count(stored[0].mean->shape) != inputs) {
    model = std::move(without);
    return;
  }
  put_first(stored[0].decoded(), model);
  if (stored[0].library == &kSkrl) {
    model.guesses.push_back({"skrl's default epsilon and clip",
                             "save 'mean', 'std' and 'clip' in an npz file for `normalize`"});
  }
  io::stored::set_earlier_model(model, std::move(without));
}

Normaliser only_stored_normaliser(const NamedTensors& file) {
  const std::vector<StoredNormaliser> stored = stored_normalisers(file);
  require(stored.size() == 1,
          "the file holds {} normalisers of rsl_rl or skrl, and not one: save 'mean' and 'std' "
          "with numpy.savez",
          stored.size());
  return stored[0].decoded();
}

}  // namespace kinkbound::io::policy
