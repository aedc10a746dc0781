// Files that are given as models but are not read. Each refusal says what the file is, and how to
// convert it.
#pragma once

#include <filesystem>
#include <string_view>

#include "formats/containers/zip.hpp"

namespace kinkbound::io {

[[noreturn]] void refuse_foreign_file(std::string_view bytes, const std::filesystem::path& path);
[[noreturn]] void refuse_foreign_archive(const ZipArchive& archive);

/// Passes anything but a folder that is known by what it holds.
void require_no_foreign_folder(const std::filesystem::path& path);

}  // namespace kinkbound::io
