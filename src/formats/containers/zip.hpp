// Of Debian's libraries, minizip 1.1 misreads Zip64 sizes and offsets, libzip has no static
// archive, and libarchive can only copy one member after another. So the directory is read here,
// and zlib does the rest.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kinkbound::io {

inline bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06");
}

/// A zip archive in memory. Only the members that are asked for are touched.
class ZipArchive {
 public:
  /// Reads the directory. `bytes` must outlive the archive.
  explicit ZipArchive(std::string_view bytes);
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;

  /// In the archive's order, without folders.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool contains(const std::string& name) const { return members_.contains(name); }

  /// A whole member, valid while the archive lives. A stored member is not copied.
  std::string_view read(const std::string& name);
  /// Up to `count` bytes from the start of a member, with no checksum.
  std::string peek(const std::string& name, size_t count);

 private:
  struct Member {
    std::uint64_t size = 0;
    std::uint64_t packed_size = 0;
    std::uint64_t header_place = 0;
    std::uint64_t checksum = 0;
    bool stored = false;
    bool readable = false;
    std::optional<std::string_view> bytes{};
    std::string inflated{};
  };

  void list_next(std::string_view& directory);
  Member& member_named(const std::string& name);
  [[nodiscard]] std::string_view packed_bytes(const std::string& name, const Member& member) const;
  std::string unpack(const std::string& name, std::string_view packed, size_t count);

  std::string_view bytes_;
  std::vector<std::string> names_;
  std::map<std::string, Member> members_;
  std::uint64_t inflated_bytes_ = 0;
};

}  // namespace kinkbound::io
