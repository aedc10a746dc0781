#pragma once

#include <filesystem>

namespace kinkbound::io {

enum class DatasetFormat { csv, npy };

/// The format that the path's extension names. Throws InputError for any other, so call it before
/// long work.
DatasetFormat dataset_format(const std::filesystem::path& path);

}  // namespace kinkbound::io
