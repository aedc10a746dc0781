// Weights that PyTorch stores as the parts from which it computes them.
#pragma once

#include "io/named_tensors.hpp"

namespace kinkbound::io {

/// Replaces the parts of spectral norm, weight norm and pruning by the tensor that the module
/// computes in eval mode. Decodes nothing. Parts that it does not understand stay.
void apply_parametrizations(NamedTensors& file);

}  // namespace kinkbound::io
