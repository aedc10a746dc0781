// The notations in which the versions of Keras describe a model's layers and their connections.
#pragma once

#include <variant>

#include "formats/keras/layer.hpp"

namespace kinkbound::io::keras {

/// One result of one call of a layer.
struct Reference {
  std::string layer;
  Index call = 0;
  Index result = 0;
  /// Its key, if it is an entry of a dictionary.
  std::string key{};
  /// The lengths after the batch axis, where the description states them all.
  std::optional<Shape> lengths{};
};

using Operand = std::variant<Reference, Tensor>;

bool is_model(const Json& layer);
inline bool is_sequential(const Json& model) { return model.at("class_name") == "Sequential"; }
const Json& layers_of(const Json& model);
std::string name_of(const Json& layer);
std::vector<LayerPlace> places_of(const Json& layers);

/// Throws InputError for a class of the user's, or one that does not compute in floats.
void require_readable(const Json& layer);

/// The references and constants of one call, in order.
std::vector<Operand> operands_of(const Json& call);
/// All references at any depth.
std::vector<Reference> references_in(const Json& value);
/// A functional model's "input_layers" or "output_layers", with dictionaries in sorted order.
std::vector<Reference> ends_of(const Json& model, const char* key);

/// The shape that a layer's or a model's settings state, with -1 for an open length and without
/// the batch axis.
std::optional<Shape> declared_lengths(const Json& settings);
/// Each with a batch of one. `given` stands in for a shape that is left open.
std::vector<Shape> input_shapes(const Json& model, const Shape& given);

}  // namespace kinkbound::io::keras
