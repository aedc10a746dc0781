// Models of Keras 2 and 3: a description in JSON, and weights in HDF5.
#pragma once

#include <functional>
#include <string>

#include "formats/containers/zip.hpp"
#include "lower/request.hpp"

namespace kinkbound::io::keras {

inline bool is_archive(const ZipArchive& archive) { return archive.contains("model.weights.h5"); }

/// A .keras file.
GraphModel read_archive(ZipArchive& archive, const ReadOptions& options);
/// An .h5 file holds a model or its weights alone, and these take different options.
GraphModel read_hdf5_file(std::string_view bytes, const ModelRequest& options,
                          const std::function<void()>& if_whole_model);

}  // namespace kinkbound::io::keras
