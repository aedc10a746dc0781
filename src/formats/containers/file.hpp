#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/lower_case.hpp"
#include "base/printable.hpp"
#include "base/require.hpp"

namespace kinkbound {

/// As POSIX's open, closed on exec. It never returns a standard descriptor, even if one is closed:
/// whatever is printed there would land in the file.
int open_file(const std::filesystem::path& path, int flags, unsigned mode = 0);

/// The bytes of a file. A regular file is mapped, so only the parts that are used cost anything.
class FileBytes {
 public:
  /// Throws InputError, starting with the path, if the file is missing, a folder or empty.
  explicit FileBytes(const std::filesystem::path& path);

  [[nodiscard]] std::string_view view() const { return bytes_; }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view bytes_;
};

/// Returns parse(bytes of the file). Every InputError starts with the path.
template <typename Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  const FileBytes file(path);
  try {
    return parse(file.view());
  } catch (const InputError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

/// Readers see the old file or the whole new one. A pipe or device is written to directly.
void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace kinkbound
