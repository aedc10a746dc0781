// NumPy's archives of named arrays.
#pragma once

#include <string>
#include <vector>

#include "io/named_tensors.hpp"
#include "io/npy.hpp"
#include "io/zip.hpp"

namespace kinkbound::io {

bool is_npz(const ZipArchive& archive);

/// The names under which NumPy lists the arrays.
std::vector<std::string> npz_names(const ZipArchive& archive);

/// The result points into `archive`.
NpyArray npz_array(ZipArchive& archive, const std::string& name);

/// Reads only the arrays' headers. The result points into `archive`.
NamedTensors parse_npz(ZipArchive& archive);

}  // namespace kinkbound::io
