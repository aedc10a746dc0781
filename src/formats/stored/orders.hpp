// The orders in which versions up to 0.2 multiplied out two layers. Each adds an earlier graph.
#pragma once

#include <span>

#include "formats/chain.hpp"
#include "formats/torch/modules.hpp"

namespace kinkbound::io::stored {

/// `model` is the two layers that these steps make, with an activation between or with none after.
void add_sequential_order(GraphModel& model, std::span<const Located> before,
                          std::span<const Located> after, Modules& modules);

/// `model` is these layers, between the scalings of an NNet header.
void add_nnet_order(GraphModel& model, std::vector<DenseLayer> layers,
                    const std::vector<double>& means, const std::vector<double>& ranges);

}  // namespace kinkbound::io::stored
