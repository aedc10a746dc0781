// NumPy's archives of named arrays.
#pragma once

#include <string>
#include <vector>

#include "formats/containers/npy.hpp"
#include "formats/containers/zip.hpp"
#include "formats/weights/named_tensors.hpp"

namespace kinkbound::io {

bool is_npz(const ZipArchive& archive);

/// The names under which NumPy lists the arrays.
std::vector<std::string> npz_names(const ZipArchive& archive);

/// The result points into `archive`.
NpyArray npz_array(ZipArchive& archive, const std::string& name);

/// Reads only the arrays' headers. The result points into `archive`.
NamedTensors parse_npz(ZipArchive& archive);

}  // namespace kinkbound::io
