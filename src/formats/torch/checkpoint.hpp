// Finds the model among all else that torch.save was given.
#pragma once

#include <string>
#include <vector>

#include "formats/torch/pickle.hpp"
#include "formats/torch/tensor.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

/// A value, and the keys that lead to it with dots between.
struct Located {
  std::string path;
  const Pickled* value = nullptr;
};

struct Checkpoint {
  /// The state dict or module that holds the layers.
  Located model;
  /// Its tensors, under their whole paths.
  NamedTensors weights;
  /// Its modules, each before its own children. Empty for a state dict.
  std::vector<Located> modules;
  std::vector<std::string> assumptions;
};

/// torch.compile's wrapper, which is pickled as a call on its module.
bool is_compiled_module(const Pickled& value);
bool is_torch_module(const Pickle& pickle, const Pickled& value);
/// A module's children, in order.
std::vector<Located> child_modules(const Pickle& pickle, const Located& module);

/// With `layers_chosen`, several models may stay side by side.
Checkpoint find_checkpoint(const Pickle& pickle, const Storages& storages, bool layers_chosen);

}  // namespace kinkbound::io
