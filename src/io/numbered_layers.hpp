// For formats that store a list of layers.
#pragma once

#include <string>
#include <vector>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

/// Which of `count` layers is the hidden one, from 0; the next is the output layer. Users count
/// from 1 in `options.layers`, which a deeper network needs.
size_t hidden_layer_among(size_t count, const ReadOptions& options,
                          std::vector<std::string>& assumptions);

}  // namespace kinkbound::io
