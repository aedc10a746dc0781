#include "formats/mat/mat.hpp"

#include <algorithm>
#include <array>

#include "formats/containers/file.hpp"
#include "formats/mat/activations.hpp"
#include "formats/mat/variables.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/layers.hpp"

namespace kinkbound::io {
namespace {

constexpr std::array<std::string_view, 3> kMatWeightWords{"weights", "weight", "w"};
constexpr std::array<std::string_view, 3> kMatBiasWords{"biases", "bias", "b"};

// What is left of a name without its word for weight or bias: "1" of W1, W_1 and bias1, "fc1" of
// fc1_weight, "fc1." of fc1.Weights.
std::optional<std::string> mat_layer_key(std::string_view name,
                                         std::span<const std::string_view> words) {
  const std::string leaf = mat_leaf(name);
  const std::string parent(name.substr(0, name.size() - leaf.size()));
  for (const std::string_view word : words) {
    if (leaf.starts_with(word)) {
      const std::string rest = leaf.substr(word.size());
      if (rest.starts_with('_')) {
        return parent + rest.substr(1);
      }
      if (rest.find_first_not_of("0123456789") == std::string::npos) {
        return parent + rest;
      }
    }
    if (leaf.ends_with("_" + std::string(word))) {
      return parent + leaf.substr(0, leaf.size() - word.size() - 1);
    }
  }
  return std::nullopt;
}

MatLayers mat_layers(const NamedTensors& file,
                     const std::map<std::string, std::string>& layer_of_key,
                     const ModelRequest& options) {
  std::map<std::string_view, std::string_view> key_of_layer;
  for (const auto& [key, layer] : layer_of_key) {
    key_of_layer[layer] = key;
  }
  Notes unused;
  const Layout layout = find_layout(file, options, unused);
  MatLayers layers{{}, {0, layout.layers.size()}};
  for (const Layer& layer : layout.layers) {
    layers.keys.emplace_back(key_of_layer[layer.prefix]);
  }
  layers.complete = layers.keys.size() + (layout.skip ? 1 : 0) == layer_of_key.size();
  return layers;
}

// One variable for each weight and bias. A layer is named after its weight, or after the struct
// that holds nothing but that layer.
GraphModel model_from_mat_matrices(MatVariables variables, const ModelRequest& options) {
  NamedTensors file;
  Notes notes;
  std::map<std::string, std::string> layer_of_key;
  MatVariables rest;
  for (const auto& [name, array] : variables) {
    const std::optional<std::string> key = mat_layer_key(name, kMatWeightWords);
    if (!key || layer_of_key.contains(*key) || array->kind == MatArray::Kind::empty) {
      rest.emplace(name, array);
      continue;
    }
    const std::string layer = key->ends_with('.') ? key->substr(0, key->size() - 1) : name;
    layer_of_key[*key] = layer;
    file.tensors[layer + ".weight"] = mat_tensor(*array, name);
  }
  require(!layer_of_key.empty(),
          "the MATLAB file holds no network that can be read: save a cell array named weights or "
          "W (with b), or matrices W1, b1, W2, b2; for a network object, use exportONNXNetwork");
  variables.clear();
  for (const auto& [name, array] : rest) {
    const std::optional<std::string> key = mat_layer_key(name, kMatBiasWords);
    const auto layer = key ? layer_of_key.find(*key) : layer_of_key.end();
    if (layer != layer_of_key.end() && array->kind != MatArray::Kind::empty) {
      const bool first =
          file.tensors.emplace(layer->second + ".bias", as_mat_bias(mat_tensor(*array, name)))
              .second;
      require(first, "{} has two biases: save only one", in_quotes(layer->second));
    } else if (array->is_numeric() && options.layers.empty()) {
      file.tensors.emplace(name, mat_tensor(*array, name));  // to be refused by name
    } else {
      variables.emplace(name, array);
    }
  }
  const MatActivations activations =
      take_mat_activations(variables, "", mat_layers(file, layer_of_key, options), options, notes);
  file.activation = activations.hidden;
  note_unused_mat_variables(variables, notes);
  GraphModel model = graph_from_tensors(file, options);
  activations.apply_last(model);
  return notes.added_to(std::move(model));
}

}  // namespace

bool is_mat(std::string_view bytes) { return is_mat_level4(bytes) || is_mat_level5(bytes); }

GraphModel parse_mat(std::string_view bytes, const ModelRequest& options) {
  const MatFile file = is_mat_level4(bytes) ? parse_mat_level4(bytes) : parse_mat_level5(bytes);
  const MatVariables variables = mat_variables(file);
  std::optional<GraphModel> model = model_from_mat_lists(variables, options);
  return model ? std::move(*model) : model_from_mat_matrices(variables, options);
}

}  // namespace kinkbound::io
