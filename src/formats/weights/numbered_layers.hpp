// For formats that store a list of layers.
#pragma once

#include "lower/request.hpp"

namespace kinkbound::io {

/// The layers from `first` up to `end`, counted from 0.
struct LayerRange {
  size_t first;
  size_t end;
};

/// All `count` layers, or the neighbours that --layers gives by their numbers from 1.
LayerRange requested_layers(size_t count, const ModelRequest& request, Notes& notes);

}  // namespace kinkbound::io
