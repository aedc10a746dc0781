// A locked file that grows by writes that are synced to the disk.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kinkbound::sweeping {

/// Errors are InputErrors, without the path.
class Journal {
 public:
  /// Creates the file if there is none. One that may not be written is opened for reading.
  explicit Journal(const std::filesystem::path& path);
  ~Journal() { close(); }
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// The first `most` bytes.
  [[nodiscard]] std::string read(size_t most) const;
  void require_writable() const;
  /// Writes continue at `size`. What lies beyond it is dropped by the next one.
  void resume_at(size_t size) { size_ = size; }
  void append(std::string_view bytes);
  /// Swaps the whole file for a new one at once, and moves the lock to that.
  void replace(std::string_view bytes);
  void close();

 private:
  std::filesystem::path path_;
  std::filesystem::path folder_;
  int descriptor_ = -1;
  /// Why the file could not be opened for writing, as an errno.
  int write_error_ = 0;
  size_t size_ = 0;
};

}  // namespace kinkbound::sweeping
