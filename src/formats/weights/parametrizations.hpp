// Weights that PyTorch stores as the parts from which it computes them. The second spelling of each
// lies under `parametrizations.weight`.
//
//     spectral norm   weight_orig, weight_u, weight_v     W / (u . W v), with no power iteration.
//                     or original, 0._u, 0._v             A square matrix is taken to have dim=0.
//     weight norm     weight_g, weight_v                  g v / |v|, along the axes that the shape
//                     or original0, original1             of g shows
//     pruning         weight_orig, weight_mask            their product, and likewise for the bias
#pragma once

#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

/// Replaces the parts of spectral norm, weight norm and pruning by the tensor that the module
/// computes in eval mode. Decodes nothing. Parts that it does not understand stay.
void apply_parametrizations(NamedTensors& file);

}  // namespace kinkbound::io
