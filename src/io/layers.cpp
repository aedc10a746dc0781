#include "io/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/file.hpp"
#include "io/layer_names.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kMaxListed = 24;
constexpr size_t kMaxTensors = 200'000;

std::string listed(const std::vector<std::string>& items, size_t limit = kMaxListed) {
  const size_t shown = std::min(items.size(), limit);
  return fmt::format("{}{}", fmt::join(std::span(items).first(shown), ", "),
                     shown < items.size() ? fmt::format(" and {} more", items.size() - shown) : "");
}

std::vector<Layer> all_layers(const NamedTensors& file) {
  std::vector<Layer> layers;
  for (const auto& [name, tensor] : file.tensors) {
    const auto [parent, leaf] = split_name(name);
    const std::string_view kind = leaf.substr(0, leaf.find(':'));  // TensorFlow adds ":0"
    if ((kind != "weight" && kind != "kernel") || tensor.shape.size() != 2) {
      continue;
    }
    Layer& layer = layers.emplace_back();
    layer.prefix = parent;
    layer.weight_name = name;
    layer.weight_shape = tensor.shape;
    layer.transposed = kind == "kernel";
    const auto bias = file.tensors.find(
        std::string(name).replace(name.size() - leaf.size(), kind.size(), "bias"));
    if (bias != file.tensors.end()) {
      layer.bias_name = bias->first;
      layer.bias_shape = bias->second.shape;
    }
  }
  std::ranges::sort(layers, naturally_before, &Layer::prefix);
  return layers;
}

Layer turned(Layer layer) {
  layer.transposed = !layer.transposed;
  return layer;
}

bool bias_fits(const Layer& layer) {
  return layer.bias_name.empty() || layer.bias_shape == Shape{layer.outputs()} ||
         layer.bias_shape == Shape{1, layer.outputs()};
}

bool chains(const Layer& first, const Layer& second) {
  return bias_fits(first) && bias_fits(second) && first.outputs() == second.inputs();
}

bool chains_turned(const Layer& first, const Layer& second) {
  return chains(turned(first), turned(second));
}

std::string pair_text(const Layer& first, const Layer& second) {
  return in_quotes(first.prefix + "," + second.prefix);
}

std::string layer_text(const Layer& layer) {
  const std::string weight =
      fmt::format("{} is {}", in_quotes(layer.weight_name), shape_text(layer.weight_shape));
  return layer.bias_name.empty() ? weight
                                 : fmt::format("{}, {} is {}", weight, in_quotes(layer.bias_name),
                                               shape_text(layer.bias_shape));
}

std::string candidate_pairs(const std::vector<Layer>& layers) {
  std::vector<std::string> named;
  std::vector<std::string> others;
  const auto consider = [&](const Layer& first, const Layer& second) {
    if ((chains(first, second) || chains_turned(first, second)) &&
        !named_in_order(second.prefix, first.prefix)) {
      const bool likely = named_in_order(first.prefix, second.prefix);
      (likely ? named : others).push_back(pair_text(first, second));
    }
  };
  for (size_t i = 1; i < layers.size(); ++i) {
    consider(layers[i - 1], layers[i]);
    consider(layers[i], layers[i - 1]);
  }
  if (named.empty() && others.empty()) {
    return "no two neighbouring layers fit together";
  }
  return "candidate pairs: " + listed(named.empty() ? others : named);
}

const Layer& chosen_layer(const std::vector<Layer>& layers, std::string_view prefix) {
  if (prefix.ends_with('.') || prefix.ends_with('/')) {
    prefix.remove_suffix(1);
  }
  const auto found = std::ranges::find_if(layers, [&](const Layer& layer) {
    return layer.prefix == prefix || layer.weight_name == prefix;
  });
  if (found == layers.end()) {
    refuse("--layers names {}, but no weight or kernel matrix has that prefix; {}",
           in_quotes(prefix), candidate_pairs(layers));
  }
  return *found;
}

Layout layout_as_chosen(const std::vector<Layer>& layers, const ReadOptions& options) {
  const auto& [first, second] = options.layers.value();
  Layout layout{chosen_layer(layers, first), chosen_layer(layers, second), std::nullopt};
  require(layout.hidden.weight_name != layout.output.weight_name,
          "--layers names {} twice: give the hidden layer, then the output layer",
          in_quotes(first));
  return layout;
}

[[noreturn]] void refuse_open_order(const Layer& a, const Layer& b) {
  refuse("either layer could come first ({}; {}): choose with --layers {} or --layers {}",
         layer_text(a), layer_text(b), pair_text(a, b), pair_text(b, a));
}

Layout ordered_pair(const Layer& a, const Layer& b, std::vector<std::string>& assumptions) {
  for (const auto& [first, second] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (!named_in_order(first->prefix, second->prefix)) {
      continue;
    }
    // Shapes never overrule the names: a wrong shape may well fit the other way round.
    if (!chains(*first, *second) && chains_turned(*first, *second) && chains(*second, *first)) {
      refuse_open_order(*first, *second);
    }
    return {*first, *second, std::nullopt};
  }
  const bool as_stored = chains(a, b) || chains(b, a);
  const bool forward = as_stored ? chains(a, b) : chains_turned(a, b);
  const bool backward = as_stored ? chains(b, a) : chains_turned(b, a);
  if (forward && backward) {
    refuse_open_order(a, b);
  }
  Layout layout{backward ? b : a, backward ? a : b, std::nullopt};
  assumptions.push_back(fmt::format("{} feeds {}, going by their shapes",
                                    in_quotes(layout.hidden.prefix),
                                    in_quotes(layout.output.prefix)));
  return layout;
}

bool is_skip(const Layer& layer) { return split_name(layer.prefix).leaf == "skip"; }

Layout layout_of_whole_file(std::vector<Layer> layers, std::vector<std::string>& assumptions) {
  std::erase_if(layers, is_skip);
  if (layers.size() > 2) {
    refuse(
        "the file has {} weight matrices, so {} hidden layers if they form a chain, but a "
        "two-layer network has one: pick a block with --layers FIRST,SECOND; {}",
        layers.size(), layers.size() - 1, candidate_pairs(layers));
  }
  require(layers.size() == 2,
          "the file has {} named PREFIX.weight or PREFIX.kernel, but a two-layer network has two "
          "(for a convolution, export to ONNX)",
          layers.empty() ? "no matrix" : "only one matrix");
  return ordered_pair(layers[0], layers[1], assumptions);
}

void orient(Layout& layout, std::vector<std::string>& assumptions) {
  const bool as_stored = chains(layout.hidden, layout.output);
  const bool other_way = chains_turned(layout.hidden, layout.output);
  require(as_stored || other_way, "the shapes do not match: {}; {}{}", layer_text(layout.hidden),
          layer_text(layout.output),
          chains(layout.output, layout.hidden) ? "; if the second comes first, use --layers " +
                                                     pair_text(layout.output, layout.hidden)
                                               : "");
  if (!as_stored) {
    layout.hidden = turned(layout.hidden);
    layout.output = turned(layout.output);
    layout.skip = layout.skip ? std::optional(turned(*layout.skip)) : std::nullopt;
  }
  // The library's own files need no guess.
  const bool own = layout.hidden.weight_name == "hidden.weight" &&
                   layout.output.weight_name == "output.weight" && as_stored;
  if (other_way && !own) {
    assumptions.push_back(
        fmt::format("weights are stored as {}, {}",
                    layout.hidden.transposed ? "inputs x outputs" : "outputs x inputs",
                    as_stored ? "as is usual for their names" : "going by their shapes"));
  }
}

std::optional<Layer> skip_beside(const Layout& layout, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) {
    if (is_skip(layer) && layer.prefix != layout.hidden.prefix &&
        layer.prefix != layout.output.prefix &&
        split_name(layer.prefix).parent == split_name(layout.hidden.prefix).parent) {
      return layer;
    }
  }
  return std::nullopt;
}

void check_skip(const Layout& layout, const Layer& skip, std::vector<std::string>& assumptions) {
  require(bias_fits(skip) && skip.inputs() == layout.hidden.inputs() &&
              skip.outputs() == layout.output.outputs(),
          "the shapes do not match: {}, but the network has {} inputs and {} outputs",
          layer_text(skip), layout.hidden.inputs(), layout.output.outputs());
  if (layout.hidden.prefix != "hidden" || layout.output.prefix != "output") {
    assumptions.push_back(
        fmt::format("{} maps the input straight to the output", in_quotes(skip.prefix)));
  }
}

// Any other tensor may change the function. It is left out only if --layers says so, and never
// if it belongs to a chosen layer.
void account_for_rest(const NamedTensors& file, const Layout& layout, bool chosen,
                      std::vector<std::string>& assumptions) {
  std::set<std::string_view> used = {layout.hidden.weight_name, layout.output.weight_name};
  used.insert({layout.hidden.bias_name, layout.output.bias_name});
  if (layout.skip) {
    used.insert({layout.skip->weight_name, layout.skip->bias_name});
  }
  std::vector<std::string> beside;
  size_t left_out = 0;
  for (const auto& [name, tensor] : file.tensors) {
    if (!name.empty() && used.contains(name)) {
      continue;
    }
    const auto holds = [&name = name](const Layer& layer) {
      return layer.prefix.empty() ? split_name(name).parent.empty() : is_below(name, layer.prefix);
    };
    const bool inside = holds(layout.hidden) || holds(layout.output);
    if (inside || !chosen) {
      refuse(
          "tensor {} of shape {} is no weight or bias of the two layers, and may change the "
          "function: export the model to ONNX{}",
          in_quotes(name), shape_text(tensor.shape),
          inside ? ""
                 : ", or leave it out with --layers " + pair_text(layout.hidden, layout.output));
    }
    ++left_out;
    if (is_below(name, split_name(layout.hidden.prefix).parent)) {
      beside.push_back(in_quotes(name));
    }
  }
  if (left_out > 0) {
    assumptions.push_back(fmt::format(
        "only the two chosen layers are read: {} other tensor{} left out{}", left_out,
        left_out == 1 ? "" : "s", beside.empty() ? "" : ", among them " + listed(beside, 4)));
  }
}

}  // namespace

Layout find_layout(const NamedTensors& file, const ReadOptions& options,
                   std::vector<std::string>& assumptions) {
  require(file.tensors.size() <= kMaxTensors, "the file has {} tensors, over the limit of {}",
          file.tensors.size(), kMaxTensors);
  const std::vector<Layer> layers = all_layers(file);
  Layout layout = options.layers ? layout_as_chosen(layers, options)
                                 : layout_of_whole_file(layers, assumptions);
  layout.skip = skip_beside(layout, layers);
  orient(layout, assumptions);
  if (layout.skip) {
    check_skip(layout, *layout.skip, assumptions);
  }
  account_for_rest(file, layout, options.layers.has_value(), assumptions);
  return layout;
}

}  // namespace kinkbound::io
