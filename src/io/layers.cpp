#include "io/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/file.hpp"
#include "io/layer_names.hpp"

namespace kinkbound::io {
namespace {

Layer turned(Layer layer) {
  layer.transposed = !layer.transposed && !layer.is_vector;
  return layer;
}

bool bias_fits(const Layer& layer) {
  return layer.bias_name.empty() || is_bias_shape(layer.bias_shape, layer.outputs());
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

Layout layout_as_chosen(const NamedTensors& file,
                        const std::pair<std::string, std::string>& choice) {
  auto [hidden, output] = chosen_layers(file, choice);
  return {std::move(hidden), std::move(output), std::nullopt};
}

[[noreturn]] void refuse_open_order(const Layer& a, const Layer& b) {
  refuse("either layer could come first ({}; {}): choose with --layers {} or --layers {}",
         layer_text(a), layer_text(b), pair_text(a, b), pair_text(b, a));
}

Layout ordered_pair(const Layer& a, const Layer& b, std::vector<std::string>& assumptions) {
  for (const auto& [first, second] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (!named_in_order(first->label, second->label)) {
      continue;
    }
    // Shapes never overrule the names: a wrong shape may well fit the other way round.
    if (!first->either_way && !chains(*first, *second) && chains_turned(*first, *second) &&
        chains(*second, *first)) {
      refuse_open_order(*first, *second);
    }
    return {*first, *second, std::nullopt};
  }
  const bool as_stored = chains(a, b) || chains(b, a);
  const auto feeds = [&](const Layer& first, const Layer& second) {
    return chains(first, second) || ((a.either_way || !as_stored) && chains_turned(first, second));
  };
  const bool forward = feeds(a, b);
  const bool backward = feeds(b, a);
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

[[noreturn]] void refuse_too_few(const NamedTensors& file, size_t layers) {
  std::vector<std::string> tensors;
  for (const auto& [name, tensor] : file.tensors) {
    tensors.push_back(fmt::format("{} {}", in_quotes(name), shape_text(tensor.shape)));
  }
  refuse(
      "the file has {} with a name such as PREFIX.weight or W1, but a two-layer network has two: "
      "name them with --layers WEIGHT+BIAS,WEIGHT+BIAS, or for a convolution export to ONNX; its "
      "tensors: {}",
      layers == 0 ? "no matrix" : "only one matrix", tensors.empty() ? "none" : listed(tensors, 8));
}

Layout layout_of_whole_file(const NamedTensors& file, std::vector<Layer> layers,
                            std::vector<std::string>& assumptions) {
  std::erase_if(layers, is_skip);
  if (layers.size() > 2) {
    refuse(
        "the file has {} weight matrices, so {} hidden layers if they form a chain, but a "
        "two-layer network has one: pick a block with --layers FIRST,SECOND; {}",
        layers.size(), layers.size() - 1, candidate_pairs(layers));
  }
  if (layers.size() < 2) {
    refuse_too_few(file, layers.size());
  }
  return ordered_pair(layers[0], layers[1], assumptions);
}

std::string way_text(const Layer& layer) {
  return layer.transposed ? "inputs x outputs" : "outputs x inputs";
}

std::string turned_pair_text(const Layout& layout) {
  return in_quotes(layout.hidden.prefix + ".T," + layout.output.prefix + ".T");
}

// With names that tell nothing, and shapes that fit both ways, only --layers can decide.
void settle_open_way(const Layout& layout, bool chosen, std::vector<std::string>& assumptions) {
  require(
      chosen,
      "the weights fit either way round ({}; {}): choose with --layers {} for outputs x inputs, "
      "as in W @ x, or --layers {} for inputs x outputs, as in x @ W",
      layer_text(layout.hidden), layer_text(layout.output), pair_text(layout.hidden, layout.output),
      turned_pair_text(layout));
  assumptions.push_back(fmt::format("weights are stored as {}: for x @ W, use --layers {}",
                                    way_text(layout.hidden), turned_pair_text(layout)));
}

void orient(Layout& layout, bool chosen, std::vector<std::string>& assumptions) {
  const bool given = layout.hidden.way_given || layout.output.way_given;
  const bool as_stored = chains(layout.hidden, layout.output);
  const bool other_way = !given && chains_turned(layout.hidden, layout.output);
  require(as_stored || other_way, "the shapes do not match: {}; {}{}", layer_text(layout.hidden),
          layer_text(layout.output),
          chains(layout.output, layout.hidden) ? "; if the second comes first, use --layers " +
                                                     pair_text(layout.output, layout.hidden)
                                               : "");
  if (given) {
    assumptions.push_back(fmt::format(
        "{} is stored as {}, and {} as {}", in_quotes(layout.hidden.weight_name),
        way_text(layout.hidden), in_quotes(layout.output.weight_name), way_text(layout.output)));
    return;
  }
  const bool open = layout.hidden.either_way;
  if (open && as_stored && other_way) {
    settle_open_way(layout, chosen, assumptions);
    return;
  }
  if (!as_stored) {
    layout.hidden = turned(layout.hidden);
    layout.output = turned(layout.output);
    layout.skip = layout.skip ? std::optional(turned(*layout.skip)) : std::nullopt;
  }
  // The library's own files need no guess.
  const bool own = layout.hidden.weight_name == "hidden.weight" &&
                   layout.output.weight_name == "output.weight" && as_stored;
  if ((other_way || open) && !own) {
    assumptions.push_back(
        fmt::format("weights are stored as {}, {}", way_text(layout.hidden),
                    as_stored && !open ? "as is usual for their names" : "going by their shapes"));
  }
}

void note_roles(const Layout& layout, std::vector<std::string>& assumptions) {
  const auto with_bias = [](const Layer& layer) {
    return in_quotes(layer.weight_name) +
           (layer.bias_name.empty() ? "" : " with the bias " + in_quotes(layer.bias_name));
  };
  assumptions.push_back(fmt::format("the hidden layer is {}, and the output layer is {}",
                                    with_bias(layout.hidden), with_bias(layout.output)));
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

std::string candidate_pairs(const std::vector<Layer>& layers) {
  std::vector<std::string> named;
  std::vector<std::string> others;
  const auto consider = [&](const Layer& first, const Layer& second) {
    if ((chains(first, second) || chains_turned(first, second)) &&
        !named_in_order(second.label, first.label)) {
      const bool likely = named_in_order(first.label, second.label);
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

Layout find_layout(const NamedTensors& file, const ReadOptions& options,
                   std::vector<std::string>& assumptions) {
  require_tensor_count(file.tensors.size());
  const std::vector<Layer> layers = named_layers(file);
  Layout layout = options.layers ? layout_as_chosen(file, *options.layers)
                                 : layout_of_whole_file(file, layers, assumptions);
  if (!layout.hidden.is_module() || !layout.output.is_module()) {
    note_roles(layout, assumptions);
  }
  layout.skip = skip_beside(layout, layers);
  if (layout.skip && layout.hidden.way_given) {
    layout.skip->transposed = layout.hidden.transposed;
  }
  orient(layout, options.layers.has_value(), assumptions);
  if (layout.skip) {
    check_skip(layout, *layout.skip, assumptions);
  }
  account_for_rest(file, layout, options.layers.has_value(), assumptions);
  return layout;
}

}  // namespace kinkbound::io
