// The normalisers that a checkpoint holds beside its layers.
//
//     rsl_rl   _mean, _std                      (x - mean) / (std + 0.01)
//     skrl     running_mean, running_variance   (x - mean) / (sqrt(variance) + 1e-8), clipped at 5
#pragma once

#include <string_view>

#include "formats/policy/normaliser.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io::policy {

/// Whether a tensor of this name is the mean of one.
bool is_normaliser_mean(std::string_view name);

NamedTensors without_normalisers(NamedTensors file);

/// Applies the one that belongs to the network that starts with `first_layer`, unless `normalize`
/// says otherwise. One whose owner or formula is not known is left for that option to settle.
void apply_stored_normaliser(GraphModel& model, const NamedTensors& file,
                             std::string_view first_layer, const ReadOptions& options);

/// For a file that holds nothing else. Throws InputError.
Normaliser only_stored_normaliser(const NamedTensors& file);

}  // namespace kinkbound::io::policy
