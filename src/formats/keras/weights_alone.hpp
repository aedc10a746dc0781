// The files of `model.save_weights`, which do not describe the model.
#pragma once

#include "formats/containers/hdf5/hdf5.hpp"
#include "lower/request.hpp"

namespace kinkbound::io::keras {

/// Reads the dense layers as any named weights are read. Throws InputError if the file shows a
/// layer that a plain chain cannot have.
GraphModel read_weights_alone(const hdf5::Node& root, const ModelRequest& request);

}  // namespace kinkbound::io::keras
