// Deflate streams, with a limit on what they unpack to.
#pragma once

#include <string>
#include <string_view>

namespace kinkbound::io {

/// The most that a file of this size may unpack to: 128 MiB and 100 times its size, up to 2 GiB.
size_t unpacked_limit(size_t packed_size);

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// The contents of all members, joined. Throws InputError.
std::string gunzip(std::string_view bytes);

/// Unpacks a zlib stream, but stops after `most` bytes. A shorter result has passed its checksum.
std::string inflate_zlib(std::string_view bytes, size_t most);

}  // namespace kinkbound::io
