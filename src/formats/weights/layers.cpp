#include "formats/weights/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/containers/file.hpp"
#include "formats/weights/layer_names.hpp"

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

using Chain = std::vector<Layer>;

Chain turned(Chain layers) {
  for (Layer& layer : layers) {
    layer = turned(layer);
  }
  return layers;
}

// The first layer that does not feed the next, or the last if only its bias is wrong.
Chain::const_iterator first_break(const Chain& layers) {
  const auto found = std::ranges::adjacent_find(layers, std::not_fn(chains));
  return found != layers.end() || bias_fits(layers.back()) ? found : layers.end() - 1;
}

bool is_chain(const Chain& layers) { return first_break(layers) == layers.end(); }

[[noreturn]] void refuse_open_order(const Layer& a, const Layer& b) {
  refuse("either layer could come first ({}; {}): choose with `layers` {} or `layers` {}",
         layer_text(a), layer_text(b), pair_text(a, b), pair_text(b, a));
}

Chain ordered_pair(const Layer& a, const Layer& b, Notes& notes) {
  for (const auto& [first, second] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (!named_in_order(first->label, second->label)) {
      continue;
    }
    // Shapes never overrule the names: a wrong shape may well fit the other way round.
    if (!first->either_way && !chains(*first, *second) && chains_turned(*first, *second) &&
        chains(*second, *first)) {
      refuse_open_order(*first, *second);
    }
    return {*first, *second};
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
  Chain layers{backward ? b : a, backward ? a : b};
  notes.assume(fmt::format("{} feeds {}, going by their shapes", in_quotes(layers[0].prefix),
                           in_quotes(layers[1].prefix)));
  notes.guess("the order of the layers", "confirm it with `layers` " + chain_text(layers));
  return layers;
}

// Every order of the runs in which the shapes fit.
std::vector<Chain> fitting_orders(const std::vector<Chain>& runs, bool as_stored, bool other_way) {
  std::vector<size_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto fits = [&](auto feeds) {
    return std::ranges::adjacent_find(order, [&](size_t a, size_t b) {
             return !feeds(runs[a].back(), runs[b].front());
           }) == order.end();
  };
  std::vector<Chain> found;
  for (bool more = true; more && found.size() < 2;
       more = std::next_permutation(order.begin(), order.end())) {
    if ((as_stored && fits(chains)) || (other_way && fits(chains_turned))) {
      Chain& layers = found.emplace_back();
      for (const size_t run : order) {
        layers.insert(layers.end(), runs[run].begin(), runs[run].end());
      }
    }
  }
  return found;
}

// Numbers in the names give runs of layers, and shapes must leave only one order of the runs.
Chain ordered_chain(const Chain& layers, Notes& notes) {
  constexpr size_t kMostRuns = 7;
  std::vector<Chain> runs;
  for (const Layer& layer : layers) {
    if (runs.empty() || !numbered_in_order(runs.back().back().label, layer.label)) {
      runs.emplace_back();
    }
    runs.back().push_back(layer);
  }
  if (runs.size() == 1) {
    return layers;
  }
  std::vector<Chain> orders;
  if (runs.size() <= kMostRuns) {
    orders = fitting_orders(runs, true, layers[0].either_way);
    orders = orders.empty() ? fitting_orders(runs, false, true) : orders;
  }
  require(orders.size() == 1,
          "the names and shapes of the {} weight matrices give {} as one chain: list the layers "
          "in order, as in `layers` {}",
          layers.size(), orders.empty() ? "no order" : "several orders",
          chain_text(orders.empty() ? std::ranges::max(runs, {}, &Chain::size) : orders[0]));
  notes.assume(fmt::format("the order of the layers is {}, going by their names and shapes",
                           chain_text(orders[0])));
  notes.guess("the order of the layers", "confirm it with `layers` " + chain_text(orders[0]));
  return orders[0];
}

bool is_skip(const Layer& layer) { return split_name(layer.prefix).leaf == "skip"; }

[[noreturn]] void refuse_too_few(const NamedTensors& file, size_t layers) {
  std::vector<std::string> tensors;
  for (const auto& [name, tensor] : file.tensors) {
    tensors.push_back(fmt::format("{} {}", in_quotes(name), shape_text(tensor.shape)));
  }
  refuse(
      "the file has {} with a name such as PREFIX.weight or W1: name the layers with `layers` "
      "WEIGHT+BIAS,WEIGHT+BIAS, or export to ONNX; its tensors: {}",
      layers == 0 ? "no matrix" : "only one matrix", tensors.empty() ? "none" : listed(tensors, 8));
}

void require_no_kernels(const NamedTensors& file) {
  for (const auto& [name, tensor] : file.tensors) {
    if (tensor.shape.size() > 2 && weight_word(name)) {
      refuse(
          "tensor {} of shape {} looks like a convolution's, and weights cannot show its strides "
          "or padding: pass the module itself in Python, or export it to ONNX",
          in_quotes(name), shape_text(tensor.shape));
    }
  }
}

Chain chain_of_whole_file(const NamedTensors& file, Chain layers, bool two_layers, Notes& notes) {
  require_no_kernels(file);
  std::erase_if(layers, is_skip);
  if (layers.size() > 2 && two_layers) {
    refuse(
        "if its {} weight matrices form a chain, {}: pick a block with `layers` FIRST,SECOND; {}",
        layers.size(), not_two_layers(std::ssize(layers) - 1), candidate_pairs(layers));
  }
  // Any other tensor may be a second layer whose name follows no rule.
  const bool alone =
      layers.size() == 1 && file.tensors.size() == (layers[0].bias_name.empty() ? 1U : 2U);
  if (layers.size() < 2 && !alone) {
    refuse_too_few(file, layers.size());
  }
  return layers.size() == 2 ? ordered_pair(layers[0], layers[1], notes)
                            : ordered_chain(layers, notes);
}

std::string way_text(const Layer& layer) {
  return layer.transposed ? "inputs x outputs" : "outputs x inputs";
}

// With names that tell nothing, and shapes that fit both ways, only --layers can decide.
void settle_open_way(const Chain& layers, bool chosen, Notes& notes) {
  if (layers.size() == 1) {
    notes.assume("the weights are stored as outputs x inputs, as in W @ x");
    notes.guess("outputs x inputs as the way the matrix is stored",
                "name it 'weight' if so, and 'kernel' if not");
    return;
  }
  require(chosen,
          "the weights fit either way round ({}; {}): choose with `layers` {} for outputs x "
          "inputs, as in W @ x, or `layers` {} for inputs x outputs, as in x @ W",
          layer_text(layers[0]), layer_text(layers[1]), chain_text(layers),
          chain_text(layers, ".T"));
  notes.assume(fmt::format("weights are stored as {}: for x @ W, use `layers` {}",
                           way_text(layers[0]), chain_text(layers, ".T")));
}

[[noreturn]] void refuse_break(const Chain& layers) {
  const auto broken = first_break(layers);
  if (broken + 1 == layers.end()) {
    refuse("the shapes do not match: {}", layer_text(*broken));
  }
  refuse("the shapes do not match: {}; {}{}", layer_text(broken[0]), layer_text(broken[1]),
         layers.size() == 2 && chains(layers[1], layers[0])
             ? "; if the second comes first, use `layers` " + pair_text(layers[1], layers[0])
             : "");
}

// The library's own files need no guess.
bool has_own_names(const Chain& layers) {
  return layers.size() == 2 && layers[0].weight_name == "hidden.weight" &&
         layers[1].weight_name == "output.weight";
}

void note_given_ways(const Chain& layers, Notes& notes) {
  std::string text =
      fmt::format("{} is stored as {}", in_quotes(layers[0].weight_name), way_text(layers[0]));
  for (const Layer& layer : std::span(layers).subspan(1)) {
    text += fmt::format(", and {} as {}", in_quotes(layer.weight_name), way_text(layer));
  }
  notes.assume(text);
}

void orient(Layout& layout, bool chosen, Notes& notes) {
  Chain& layers = layout.layers;
  const bool given = std::ranges::any_of(layers, &Layer::way_given);
  const bool as_stored = is_chain(layers);
  const bool other_way = !given && is_chain(turned(layers));
  if (!as_stored && !other_way) {
    refuse_break(layers);
  }
  if (given) {
    note_given_ways(layers, notes);
    return;
  }
  const bool open = layers[0].either_way;
  if (open && as_stored && other_way) {
    settle_open_way(layers, chosen, notes);
    return;
  }
  if (!as_stored) {
    layers = turned(layers);
    layout.skip = layout.skip ? std::optional(turned(*layout.skip)) : std::nullopt;
  }
  if ((other_way || open) && !(has_own_names(layers) && as_stored)) {
    notes.assume(
        fmt::format("weights are stored as {}, {}", way_text(layers[0]),
                    as_stored && !open ? "as is usual for their names" : "going by their shapes"));
  }
}

void note_roles(const Chain& layers, Notes& notes) {
  std::vector<std::string> texts;
  for (const Layer& layer : layers) {
    texts.push_back(
        in_quotes(layer.weight_name) +
        (layer.bias_name.empty() ? "" : " with the bias " + in_quotes(layer.bias_name)));
  }
  notes.assume(texts.size() == 2 ? fmt::format("the hidden layer is {}, and the output layer is {}",
                                               texts[0], texts[1])
                                 : "the layers are " + listed(texts, 8));
}

std::optional<Layer> skip_beside(const Chain& chain, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) {
    if (is_skip(layer) && std::ranges::count(chain, layer.prefix, &Layer::prefix) == 0 &&
        split_name(layer.prefix).parent == split_name(chain[0].prefix).parent) {
      return layer;
    }
  }
  return std::nullopt;
}

void check_skip(const Chain& layers, const Layer& skip, Notes& notes) {
  require(bias_fits(skip) && skip.inputs() == layers.front().inputs() &&
              skip.outputs() == layers.back().outputs(),
          "the shapes do not match: {}, but the network has {} inputs and {} outputs",
          layer_text(skip), layers.front().inputs(), layers.back().outputs());
  if (layers.front().prefix != "hidden" || layers.back().prefix != "output") {
    notes.assume(fmt::format("{} maps the input straight to the output", in_quotes(skip.prefix)));
  }
}

// Whether `name` is one of these prefixes, or lies below one. The empty one holds only bare names.
bool is_held(std::string_view name, const std::set<std::string_view>& prefixes) {
  if (split_name(name).parent.empty() && prefixes.contains("")) {
    return true;
  }
  while (!name.empty() && !prefixes.contains(name)) {
    name = split_name(name).parent;
  }
  return !name.empty();
}

// Any other tensor may change the function. It is left out only if --layers says so, and never
// if it belongs to a chosen layer.
void account_for_rest(const NamedTensors& file, const Layout& layout, bool chosen, Notes& notes) {
  std::set<std::string_view> used;
  std::set<std::string_view> prefixes;
  for (const Layer& layer : layout.layers) {
    used.insert({layer.weight_name, layer.bias_name});
    prefixes.insert(layer.prefix);
  }
  if (layout.skip) {
    used.insert({layout.skip->weight_name, layout.skip->bias_name});
  }
  std::vector<std::string> beside;
  std::vector<std::string> left_out;
  for (const auto& [name, tensor] : file.tensors) {
    if (!name.empty() && used.contains(name)) {
      continue;
    }
    const bool inside = is_held(name, prefixes);
    if (inside || !chosen) {
      refuse(
          "tensor {} of shape {} is no weight or bias of the layers, and may change the function: "
          "export the model to ONNX{}",
          in_quotes(name), shape_text(tensor.shape),
          inside ? "" : ", or leave it out with `layers` " + chain_text(layout.layers));
    }
    // A vector with no matrix beside it is most often a normalisation's, so it is named first.
    const bool is_gain = tensor.shape.size() == 1 && split_name(name).leaf != "bias";
    left_out.insert(is_gain && left_out.size() < 1024 ? left_out.begin() : left_out.end(),
                    in_quotes(name));
    if (is_below(name, split_name(layout.layers[0].prefix).parent)) {
      beside.push_back(in_quotes(name));
    }
  }
  if (!left_out.empty()) {
    notes.assume(
        fmt::format("only the {} chosen layers are read: {} other tensor{} left out{}",
                    layout.layers.size() == 2 ? "two" : std::to_string(layout.layers.size()),
                    left_out.size(), left_out.size() == 1 ? "" : "s",
                    beside.empty() ? "" : ", among them " + listed(beside, 4)));
    notes.guess(fmt::format("the chosen layers alone, with no residual, and without {}",
                            listed(left_out, 3)),
                "export the part that you mean to ONNX, or save only its tensors");
  }
}

// A residual has no weights, so it can hide wherever two of the widths are equal.
void note_plain_chain(const Chain& layers, bool declared, Notes& notes) {
  std::set<Index> widths = {layers[0].inputs()};
  for (const Layer& layer : layers) {
    widths.insert(layer.outputs());
  }
  const bool residual_fits =
      widths.size() <= layers.size() && layers.size() > 1 && !has_own_names(layers);
  if (layers.size() > 2 || residual_fits) {
    notes.assume(fmt::format(
        "the {} layers are taken as a plain chain: weights cannot show a residual or another step",
        layers.size()));
  }
  if (residual_fits && !declared) {
    notes.guess("a plain chain with no residual",
                fmt::format("confirm it with `layers` {}, or export to ONNX", chain_text(layers)));
  }
}

}  // namespace

std::string chain_text(const std::vector<Layer>& layers, std::string_view suffix) {
  constexpr size_t kMostNamed = 12;
  std::vector<std::string> names;
  for (const Layer& layer : std::span(layers).first(std::min(layers.size(), kMostNamed))) {
    const std::string quoted = in_quotes(layer.prefix + std::string(suffix));
    names.push_back(quoted.substr(1, quoted.size() - 2));
  }
  return fmt::format("'{}{}'", fmt::join(names, ","), layers.size() > kMostNamed ? ",..." : "");
}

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

Layout find_layout(const NamedTensors& file, const ModelRequest& request, Notes& notes) {
  require_tensor_count(file.tensors.size());
  const std::vector<Layer> all = named_layers(file);
  const bool chosen = !request.layers.empty();
  Layout layout;
  layout.layers = chosen ? chosen_layers(file, request.layers)
                         : chain_of_whole_file(file, all, request.two_layers, notes);
  if (!std::ranges::all_of(layout.layers, &Layer::is_module)) {
    note_roles(layout.layers, notes);
  }
  layout.skip = skip_beside(layout.layers, all);
  if (layout.skip && layout.layers[0].way_given) {
    layout.skip->transposed = layout.layers[0].transposed;
  }
  orient(layout, chosen, notes);
  if (layout.skip) {
    check_skip(layout.layers, *layout.skip, notes);
  }
  account_for_rest(file, layout, chosen, notes);
  if (!file.implies_chain) {
    note_plain_chain(layout.layers, chosen || request.activation, notes);
  }
  return layout;
}

}  // namespace kinkbound::io
