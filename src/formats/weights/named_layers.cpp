#include "formats/weights/named_layers.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"
#include "formats/weights/layers.hpp"

namespace kinkbound::io {
namespace {

Layer bare_layer(const std::string& name, const Shape& shape) {
  Layer layer;
  layer.prefix = layer.label = layer.weight_name = name;
  layer.is_vector = shape.size() == 1;
  layer.weight_shape = layer.is_vector ? Shape{1, shape[0]} : shape;
  layer.either_way = true;
  return layer;
}

void give_bias(Layer& layer, const NamedTensors& file, const std::string& name) {
  if (const auto bias = file.tensors.find(name); bias != file.tensors.end()) {
    layer.bias_name = name;
    layer.bias_shape = bias->second.shape;
  }
}

std::vector<Layer> module_layers(const NamedTensors& file) {
  std::vector<Layer> layers;
  for (const auto& [name, tensor] : file.tensors) {
    const auto [parent, leaf] = split_name(name);
    const std::string_view kind = leaf.substr(0, leaf.find(':'));  // TensorFlow adds ":0"
    if ((kind != "weight" && kind != "kernel") || tensor.shape.size() != 2) {
      continue;
    }
    Layer& layer = layers.emplace_back(bare_layer(name, tensor.shape));
    layer.prefix = layer.label = parent;
    layer.transposed = kind == "kernel";
    layer.either_way = false;
    give_bias(layer, file,
              std::string(name).replace(name.size() - leaf.size(), kind.size(), "bias"));
  }
  return layers;
}

std::vector<Layer> worded_layers(const NamedTensors& file) {
  std::map<std::string, std::vector<std::string>> biases;
  for (const auto& [name, tensor] : file.tensors) {
    if (const auto word = bias_word(name); word && !weight_word(name)) {
      biases[word->label].push_back(name);
    }
  }
  std::vector<Layer> layers;
  for (const auto& [name, tensor] : file.tensors) {
    const auto word = weight_word(name);
    // A vector named PREFIX.weight belongs to a normalisation or a PReLU.
    const bool is_row = tensor.shape.size() == 1 && split_name(name).leaf != "weight";
    const bool recurrent =
        name.find("weight_ih") != std::string::npos || name.find("weight_hh") != std::string::npos;
    if (!word || recurrent || (tensor.shape.size() != 2 && !is_row)) {
      continue;
    }
    Layer& layer = layers.emplace_back(bare_layer(name, tensor.shape));
    layer.label = word->label;
    // scikit-learn's and Keras' words.
    if (!is_row && (word->word == "coefs" || word->word == "kernel")) {
      layer.transposed = true;
      layer.either_way = false;
    }
    if (const auto bias = biases.find(word->label);
        bias != biases.end() && bias->second.size() == 1) {
      give_bias(layer, file, bias->second[0]);
    }
  }
  return layers;
}

// arr_0, arr_1, ... or a list: each matrix followed by its bias, or all matrices, then all biases.
std::vector<Layer> positional_layers(const NamedTensors& file) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : file.tensors) {
    if (is_only_numbered(name)) {
      names.push_back(name);
    }
  }
  std::ranges::sort(names, naturally_before);
  const auto shape = [&](size_t i) -> const Shape& { return file.tensors.at(names[i]).shape; };
  bool flat_biases = names.size() >= 4 && names.size() % 2 == 0;
  bool biases_last = names.size() >= 4 && names.size() % 2 == 0;
  for (size_t i = 0; i < names.size(); ++i) {
    flat_biases =
        flat_biases && shape(i).size() == 2 && (i % 2 == 0 || std::ranges::count(shape(i), 1) > 0);
    biases_last = biases_last && (shape(i).size() == 2) == (i < names.size() / 2);
  }
  const auto is_bias = [&](size_t i) { return flat_biases ? i % 2 == 1 : shape(i).size() < 2; };
  std::vector<Layer> layers;
  for (size_t i = 0; i < names.size(); ++i) {
    if (shape(i).size() == 2 && !is_bias(i)) {
      layers.push_back(bare_layer(names[i], shape(i)));
      const size_t bias = i + (biases_last ? names.size() / 2 : 1);
      if (bias < names.size() && is_bias(bias)) {
        give_bias(layers.back(), file, names[bias]);
      }
    }
  }
  return layers;
}

constexpr std::array kLayerFinders{module_layers, worded_layers, positional_layers};

/// One item of --layers.
struct LayerChoice {
  std::string name;
  bool transposed = false;
  std::optional<std::string> bias;
};

class LayerChooser {
 public:
  explicit LayerChooser(const NamedTensors& file) : file_(file) {
    for (const auto finder : kLayerFinders) {
      for (const Layer& layer : finder(file)) {
        known_.try_emplace(layer.prefix, layer);
        known_.try_emplace(layer.weight_name, layer);
        claimed_.insert({layer.weight_name, layer.bias_name});
      }
    }
    for (const auto& [name, tensor] : file.tensors) {
      if (tensor.shape.size() == 1 || tensor.shape.size() == 2) {
        known_.try_emplace(name, bare_layer(name, tensor.shape));
      }
    }
  }

  [[nodiscard]] std::vector<Layer> choose(const std::vector<std::string>& texts) const {
    const std::string lead = common_lead(parsed(texts[0]).name, parsed(texts[1]).name);
    std::vector<Layer> layers;
    std::set<std::string> taken;
    for (const std::string& text : texts) {
      const LayerChoice choice = parsed(text);
      layers.push_back(layer(lead, choice));
      require(taken.insert(layers.back().weight_name).second,
              "`layers` names {} twice: give the layers in order, from the input to the output",
              in_quotes(choice.name));
    }
    for (const Layer& chosen : layers) {
      taken.insert(chosen.bias_name);
    }
    for (const Layer& chosen : layers) {
      require_no_stray_bias(chosen, taken);
    }
    return layers;
  }

 private:
  [[nodiscard]] LayerChoice parsed(std::string_view text) const {
    LayerChoice choice;
    if (!known_.contains(std::string(text))) {
      if (const size_t plus = text.rfind('+'); plus != std::string_view::npos) {
        choice.bias = text.substr(plus + 1);
        text = text.substr(0, plus);
      }
      choice.transposed = text.ends_with(".T");
      text.remove_suffix(choice.transposed ? 2 : 0);
      text.remove_suffix(text.ends_with('.') || text.ends_with('/') ? 1 : 0);
    }
    choice.name = text;
    return choice;
  }

  // Both names may leave out the same leading parts, such as "state_dict.module.".
  [[nodiscard]] std::string common_lead(const std::string& first, const std::string& second) const {
    if (known_.contains(first) && known_.contains(second)) {
      return "";
    }
    std::vector<std::string> leads;
    std::vector<std::string> pairs;
    for (const auto& [name, layer] : known_) {
      if (name.ends_with("." + first) || name.ends_with("/" + first)) {
        const std::string lead = name.substr(0, name.size() - first.size());
        if (known_.contains(lead + second)) {
          leads.push_back(lead);
          pairs.push_back(in_quotes(fmt::format("{},{}{}", name, lead, second)));
        }
      }
    }
    require(leads.size() <= 1, "`layers` fits several pairs: choose one of {}", listed(pairs));
    return leads.empty() ? "" : leads[0];
  }

  [[nodiscard]] Layer layer(const std::string& lead, const LayerChoice& choice) const {
    const auto found = known_.find(lead + choice.name);
    if (found == known_.end()) {
      refuse("`layers` names {}, but no matrix has that name or prefix; {}", in_quotes(choice.name),
             candidate_pairs(named_layers(file_)));
    }
    Layer layer = found->second;
    layer.way_given = choice.transposed;
    layer.transposed = layer.transposed || (choice.transposed && !layer.is_vector);
    if (choice.bias) {
      layer.bias_given = true;
      layer.bias_name.clear();
      if (*choice.bias != "none") {
        give_bias(layer, file_, *choice.bias);
        give_bias(layer, file_, lead + *choice.bias);
        require(!layer.bias_name.empty(), "`layers` names the bias {}, but there is no such tensor",
                in_quotes(*choice.bias));
      }
    }
    return layer;
  }

  // Where names follow no rule, a bias that was not recognised must not pass for a missing one.
  void require_no_stray_bias(const Layer& layer, const std::set<std::string>& taken) const {
    if (layer.is_module() || layer.bias_given || !layer.bias_name.empty()) {
      return;
    }
    for (const auto& [name, tensor] : file_.tensors) {
      const bool fits = is_bias_shape(tensor.shape, layer.weight_shape[0]) ||
                        is_bias_shape(tensor.shape, layer.weight_shape[1]);
      if (fits && !claimed_.contains(name) && !taken.contains(name)) {
        refuse("{} may be the bias of {}: write that layer in `layers` as {}, or as {}",
               in_quotes(name), in_quotes(layer.prefix), in_quotes(layer.prefix + "+" + name),
               in_quotes(layer.prefix + "+none"));
      }
    }
  }

  const NamedTensors& file_;
  std::map<std::string, Layer> known_;
  std::set<std::string> claimed_;
};

}  // namespace

bool is_bias_shape(const Shape& shape, Index outputs) {
  return shape == Shape{outputs} || shape == Shape{1, outputs} || shape == Shape{outputs, 1} ||
         (shape.empty() && outputs == 1);
}

std::vector<Layer> named_layers(const NamedTensors& file) {
  for (const auto finder : kLayerFinders) {
    if (std::vector<Layer> layers = finder(file); !layers.empty()) {
      std::ranges::sort(layers, naturally_before, &Layer::prefix);
      return layers;
    }
  }
  return {};
}

std::vector<Layer> chosen_layers(const NamedTensors& file, const std::vector<std::string>& choice) {
  return LayerChooser(file).choose(choice);
}

}  // namespace kinkbound::io
