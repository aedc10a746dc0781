// Makes the calls of layers that a model's outputs need, through nested models.
#pragma once

#include "formats/keras/description.hpp"

namespace kinkbound::io::keras {

/// A tensor that a model takes or gives, with its key if it is an entry of a dictionary.
struct KeyedTensor {
  Tensor tensor;
  std::string key{};
};
using KeyedTensors = std::vector<KeyedTensor>;

/// Gives the outputs in the places `wanted` of `ends_of`, or all of a Sequential's.
KeyedTensors call_model(Context& context, const Json& model, const Weights& weights,
                        KeyedTensors inputs, const std::vector<size_t>& wanted);

}  // namespace kinkbound::io::keras
