// One call of one Keras layer.
#pragma once

#include <nlohmann/json.hpp>
#include <set>

#include "formats/keras/weights.hpp"

namespace kinkbound::io::keras {

using Json = nlohmann::json;
using shaped::Tensor;

/// What all layers of a file share.
struct Context {
  shaped::TensorGraph graph;
  /// Of Keras, such as "2.15.0".
  std::string version;
  /// Theano's convolutions flip their kernels.
  bool flipped_kernels = false;
  /// Stateful layers take their state from the inputs that follow the model's own, as 0 where the
  /// graph has too few.
  Index next_state_input = 0;
  std::vector<Tensor> next_state{};
  std::set<const Json*> stateful_layers{};
};

struct Layer {
  Context& context;
  const LayerPlace& place;
  const Json& config;
  const Weights& store;
  std::vector<Tensor> inputs;

  [[nodiscard]] shaped::TensorGraph& graph() const { return context.graph; }
  /// The only one.
  [[nodiscard]] const Tensor& input() const;
  /// Exactly `count` of them.
  [[nodiscard]] std::vector<Tensor> weights(size_t count) const;
  /// Whether the setting is there, and is not null.
  [[nodiscard]] bool has(const char* key) const;
  [[nodiscard]] bool flag(const char* key, bool absent) const;
  [[nodiscard]] double number(const char* key) const;
  [[nodiscard]] Shape integers(const char* key) const;
  /// What TensorGraph::activate calls the function that a setting names.
  [[nodiscard]] std::string activation_name(const char* key) const;
  /// Applies the setting `activation`.
  [[nodiscard]] Tensor activated(const Tensor& x) const;
};

/// A number, nested lists of numbers, or either of them as Keras wraps an array.
Tensor constant_from(const Json& value);
/// The whole numbers in a number or in nested lists.
Shape integers_from(const Json& value);

/// The shape in which one number for each position on the given axes meets x.
Shape statistics_shape(const Tensor& x, const Shape& axes);

/// Throws InputError for a layer that is not read.
Tensor apply_layer(const Layer& layer);
/// Convolutions, pooling, padding, cropping and upsampling. None for any other layer.
std::optional<Tensor> apply_image_layer(const Layer& layer);
/// Normalisation by the input's own statistics, attention and recurrent layers.
std::optional<Tensor> apply_sequence_layer(const Layer& layer);

}  // namespace kinkbound::io::keras
