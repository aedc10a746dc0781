// Layers that normalise by their input's own statistics, attention, and recurrent layers.
#include <algorithm>

#include "formats/containers/file.hpp"
#include "formats/keras/description.hpp"
#include "lower/functions.hpp"
#include "lower/recurrent.hpp"
#include "lower/windows.hpp"

namespace kinkbound::io::keras {
namespace {

/// A layer inside another, whose weights the two kinds of file find under different names.
Layer inner_layer(const Layer& owner, LayerPlace& place, const Json& config, std::string path,
                  std::string word) {
  place = owner.place;
  place.part = std::move(path);
  place.word = std::move(word);
  return {owner.context, place, config, owner.store, owner.inputs};
}

/// The scale and the shift, in this shape.
std::pair<Tensor, Tensor> scale_and_shift(const Layer& layer, const Shape& shape, bool may_shift) {
  const bool scaled = layer.flag("scale", true);
  const bool shifted = may_shift && layer.flag("center", true);
  const std::vector<Tensor> weights = layer.weights((scaled ? 1 : 0) + (shifted ? 1 : 0));
  return {scaled ? shaped::reshaped(weights[0], shape) : shaped::scalar(1),
          shifted ? shaped::reshaped(weights.back(), shape) : shaped::scalar(0)};
}

Tensor layer_normalization(const Layer& layer) {
  require(!layer.flag("rms_scaling", false),
          "versions of Keras disagree on its rms_scaling: use RMSNormalization");
  const Tensor& x = layer.input();
  const Shape axes = layer.integers("axis");
  require(std::ranges::is_sorted(axes, {},
                                 [&](Index axis) { return shaped::checked_axis(axis, x.rank()); }),
          "its axes are not in order");
  const bool centres = layer.place.type == "LayerNormalization";
  const auto [scale, shift] = scale_and_shift(layer, statistics_shape(x, axes), centres);
  return (centres ? shaped::layer_norm : shaped::rms_norm)(
      layer.graph(), x, shaped::across_axes(x.shape, axes), layer.number("epsilon"), scale, shift);
}

Tensor group_normalization(const Layer& layer) {
  const Tensor& x = layer.input();
  const Shape axes = layer.integers("axis");
  const auto [scale, shift] = scale_and_shift(layer, statistics_shape(x, axes), true);
  const auto axis = static_cast<Index>(shaped::checked_axis(axes.at(0), x.rank()));
  const Index given = layer.integers("groups").at(0);
  const Index count = given == -1 ? x.shape[axis] : given;
  require(count > 0 && x.shape[axis] % count == 0, "its {} groups do not fit {}", count,
          shape_text(x.shape));
  const Index before = element_count(std::span(x.shape).first(axis));
  const Shape split{before, count, shaped::entry_count(x.shape) / before / count};
  return shaped::layer_norm(layer.graph(), x, shaped::across_axes(split, {0, 2}),
                            layer.number("epsilon"), scale, shift);
}

Tensor unit_normalization(const Layer& layer) {
  const Tensor& x = layer.input();
  statistics_shape(x, layer.integers("axis"));
  const shaped::Groups groups = shaped::across_axes(x.shape, layer.integers("axis"));
  // Keras 2 puts its floor of 1e-12 under the sum of squares, and Keras 3 under the length.
  const double least = layer.context.version.starts_with("2.") ? 1e-6 : 1e-12;
  layer.graph().assume(fmt::format("UnitNormalization divides by no less than {}", least));
  return layer.graph().coupled(x, groups,
                               {Normalisation{std::ssize(groups.members[0]), least, true}});
}

Tensor dot(const Layer& layer) {
  const Shape axes = layer.integers("axes");
  require(layer.inputs.size() == 2 && !axes.empty() && !layer.flag("normalize", false),
          "it is read for two inputs that it does not normalise: put UnitNormalization before it");
  shaped::TensorGraph& graph = layer.graph();
  // As [1, rows, inner].
  const auto as_rows = [&](const Tensor& x, Index axis) {
    require((x.rank() == 2 || x.rank() == 3) && shaped::checked_axis(axis, x.rank()) > 0,
            "it is read for vectors and matrices");
    if (x.rank() == 2) {
      return shaped::reshaped(x, {1, 1, -1});
    }
    return shaped::checked_axis(axis, 3) == 2 ? x : shaped::mirrored(graph, x);
  };
  const Tensor left = as_rows(layer.inputs[0], axes.front());
  const Tensor product = shaped::matrix_product(
      graph, left, shaped::mirrored(graph, as_rows(layer.inputs[1], axes.back())));
  return layer.inputs[0].rank() + layer.inputs[1].rank() == 6 ? product
                                                              : shaped::reshaped(product, {1, -1});
}

Tensor multi_head_attention(const Layer& layer) {
  std::vector<Tensor> given = layer.inputs;
  const bool causal = !given.empty() && given.back().rank() == 0;
  given.resize(given.size() - (causal ? 1 : 0));
  require((given.size() == 2 || given.size() == 3) &&
              std::ranges::count(given, 3, &Tensor::rank) == std::ssize(given) &&
              !layer.flag("use_gate", false) && !layer.has("sliding_window"),
          "it is read for sequences of vectors, with no gate, window or mask but the causal one");
  const Shape axes = layer.has("attention_axes") ? layer.integers("attention_axes") : Shape{1};
  require(axes == Shape{1}, "it is read only along the first axis after the batch");
  shaped::TensorGraph& graph = layer.graph();
  const bool biased = layer.flag("use_bias", true);
  const auto projected = [&](const Tensor& x, const std::string& path, const std::string& word) {
    LayerPlace place;
    const std::vector<Tensor> weights =
        inner_layer(layer, place, layer.config, path + "_dense", "/" + word + "/")
            .weights(biased ? 2 : 1);
    require(weights[0].rank() == 3, "its output is read only as vectors");
    const Tensor matrix = shaped::reshaped(weights[0], {x.shape.back(), -1});
    const Tensor product = graph.dense(x, shaped::mirrored(graph, matrix));
    return biased ? graph.add(product, shaped::reshaped(weights[1], {-1})) : product;
  };
  const Index heads = layer.integers("num_heads").at(0);
  const auto by_heads = [&](const Tensor& x, const char* name) {
    return graph.transpose(shaped::reshaped(projected(x, name, name), {1, x.shape[1], heads, -1}),
                           {0, 2, 1, 3});
  };
  const Tensor queries = by_heads(given[0], "query");
  const Tensor keys = by_heads(given.back(), "key");
  const Tensor mixed =
      shaped::attention(graph, queries, keys, by_heads(given[1], "value"), {.causal = causal});
  return projected(
      shaped::reshaped(graph.transpose(mixed, {0, 2, 1, 3}), {1, given[0].shape[1], -1}), "output",
      "attention_output");
}

shaped::Cell cell_of(const Layer& layer, const std::string& type) {
  using Kind = shaped::Cell::Kind;
  static const std::map<std::string_view, std::pair<Kind, const char*>> kinds{
      {"SimpleRNN", {Kind::plain, "h"}},
      {"GRU", {Kind::gru, "zrn"}},
      {"LSTM", {Kind::lstm, "ifgo"}}};
  require(kinds.contains(type), "{} is not read as a recurrent layer", in_quotes(type));
  shaped::TensorGraph& graph = layer.graph();
  const bool biased = layer.flag("use_bias", true);
  const std::vector<Tensor> weights = layer.weights(biased ? 3 : 2);
  shaped::Cell cell{kinds.at(type).first, kinds.at(type).second,
                    shaped::mirrored(graph, weights[0]), shaped::mirrored(graph, weights[1])};
  cell.resets_after = layer.flag("reset_after", false);
  if (biased && cell.resets_after) {
    const Tensor both = shaped::reshaped(weights[2], {2, -1});
    cell.input_bias = graph.slice(both, 0, 0, 1);
    cell.state_bias = graph.slice(both, 0, 1, 2);
  } else if (biased) {
    cell.input_bias = weights[2];
  }
  cell.activation = layer.activation_name("activation");
  cell.gate_activation = layer.activation_name("recurrent_activation");
  return cell;
}

/// With `in_input_order` a layer that goes backwards has its results turned round again.
Tensor recurrent_outputs(const Layer& layer, const std::string& type, bool in_input_order) {
  require(
      !layer.flag("return_state", false) && !layer.flag("time_major", false),
      "it is read without return_state and time_major: make it stateful to ask about its state");
  require(layer.input().rank() == 3, "shapes do not match: {} is no sequence",
          shape_text(layer.input().shape));
  shaped::TensorGraph& graph = layer.graph();
  const shaped::Cell cell = cell_of(layer, type);
  shaped::CellState state = shaped::zero_state(cell, 1);
  std::vector<Tensor*> kept;
  if (layer.flag("stateful", false)) {
    kept = cell.kind == shaped::Cell::Kind::lstm ? std::vector{&state.h, &state.c}
                                                 : std::vector{&state.h};
    require(layer.context.stateful_layers.insert(&layer.config).second,
            "it is stateful, and is called twice");
  }
  for (Tensor* part : kept) {
    const Index first = layer.context.next_state_input;
    layer.context.next_state_input += part->shape[1];
    *part =
        shaped::reshaped(graph.slice(graph.input(), 0, first, first + part->shape[1]), part->shape);
  }
  const bool backwards = layer.flag("go_backwards", false);
  const Tensor all =
      shaped::unroll(graph, cell, graph.transpose(layer.input(), {1, 0, 2}), state, backwards);
  for (const Tensor* part : kept) {
    layer.context.next_state.push_back(shaped::reshaped(*part, {-1}));
  }
  if (!layer.flag("return_sequences", false)) {
    return state.h;
  }
  shaped::Places steps = shaped::counting(0, all.shape[0]);
  if (backwards && !in_input_order) {
    std::ranges::reverse(steps);
  }
  return graph.transpose(graph.select(all, shaped::along(all.shape, 0, steps)), {1, 0, 2});
}

Tensor recurrent(const Layer& layer) {
  LayerPlace place;
  return recurrent_outputs(inner_layer(layer, place, layer.config, "cell", ""), layer.place.type,
                           false);
}

Tensor bidirectional(const Layer& layer) {
  const Json& forward = layer.config.at("layer");
  Json backward = layer.has("backward_layer") ? layer.config.at("backward_layer") : forward;
  if (!layer.has("backward_layer")) {
    backward.at("config")["go_backwards"] = !forward.at("config").value("go_backwards", false);
  }
  require(!forward.at("config").value("go_backwards", false) &&
              backward.at("config").value("go_backwards", false) &&
              !forward.at("config").value("stateful", false),
          "it is read only if its first layer goes forwards, and is not stateful");
  const auto outputs = [&](const Json& inner, const std::string& way) {
    require_readable(inner);
    LayerPlace place;
    return recurrent_outputs(
        inner_layer(layer, place, inner.at("config"), way + "_layer/cell", "/" + way + "_"),
        inner.at("class_name"), true);
  };
  shaped::TensorGraph& graph = layer.graph();
  const Tensor first = outputs(forward, "forward");
  const Tensor second = outputs(backward, "backward");
  const Json mode = layer.config.value("merge_mode", Json());
  if (mode == "concat" || mode == "mul") {
    return mode == "mul" ? graph.multiply(first, second) : graph.concatenate({first, second}, -1);
  }
  require(mode == "sum" || mode == "ave", "its merge_mode gives two results, which are not read");
  return graph.multiply(graph.add(first, second), shaped::scalar(mode == "ave" ? 0.5 : 1));
}

}  // namespace

std::optional<Tensor> apply_sequence_layer(const Layer& layer) {
  static const std::map<std::string_view, Tensor (*)(const Layer&)> layers{
      {"LayerNormalization", layer_normalization},
      {"RMSNormalization", layer_normalization},
      {"GroupNormalization", group_normalization},
      {"UnitNormalization", unit_normalization},
      {"Dot", dot},
      {"MultiHeadAttention", multi_head_attention},
      {"SimpleRNN", recurrent},
      {"GRU", recurrent},
      {"LSTM", recurrent},
      {"Bidirectional", bidirectional}};
  const auto found = layers.find(layer.place.type);
  return found != layers.end() ? std::optional(found->second(layer)) : std::nullopt;
}

}  // namespace kinkbound::io::keras
