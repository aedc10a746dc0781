// Whole models of Keras 2 and 3: a description in JSON, and weights in HDF5.
#pragma once

#include <string>

#include "io/zip.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io::keras {

inline bool is_archive(const ZipArchive& archive) { return archive.contains("model.weights.h5"); }

/// A .keras file, and an .h5 file. `graph_output` names the layer that gives one of several
/// outputs.
GraphModel read_archive(ZipArchive& archive, const ReadOptions& options);
GraphModel read_legacy_file(std::string_view bytes, const ReadOptions& options);

}  // namespace kinkbound::io::keras
