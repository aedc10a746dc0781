#pragma once

#include <optional>
#include <string>

#include "io/torch/pickle.hpp"
#include "kinkbound/activation.hpp"

namespace kinkbound::io {

/// "ReLU" for torch.nn.ReLU. Empty for a class from elsewhere, whatever its name.
std::string torch_nn_class(const Pickled& module);

/// A module's attribute that must be a number.
double module_number(const Pickle& pickle, const Pickled& module, std::string_view name);

/// What the module computes in eval mode, if it is a known activation with no tensors.
std::optional<Activation> module_activation(const Pickle& pickle, const Pickled& module);

/// after * activation(before * x).
struct ScaledActivation {
  double before;
  Activation activation;
  double after;
};

/// The same for those that are a known activation only between two scalings, as SELU is.
std::optional<ScaledActivation> scaled_module_activation(const Pickle& pickle,
                                                         const Pickled& module);

}  // namespace kinkbound::io
