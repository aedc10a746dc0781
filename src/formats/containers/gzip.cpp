#include "formats/containers/gzip.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include "base/require.hpp"

namespace kinkbound::io {
namespace {

constexpr int kZlibWrapper = MAX_WBITS;
constexpr int kGzipWrapper = MAX_WBITS + 16;
constexpr size_t kBestDeflateRatio = 1032;

// Consumes one stream from `bytes`, and appends to `out` until that holds `most` bytes.
void inflate_stream(std::string_view& bytes, int wrapper, size_t most, std::string& out) {
  constexpr size_t kStep = size_t{1} << 20U;
  z_stream stream{};
  if (inflateInit2(&stream, wrapper) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_streamp)> closer(&stream, inflateEnd);
  // Small first steps keep a file of many tiny streams cheap.
  for (size_t step = 256; out.size() < most; step = std::min(2 * step, kStep)) {
    const size_t offered = std::min(bytes.size(), kStep);
    const size_t room = std::min(step, most - out.size());
    out.resize(out.size() + room);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(out.data() + out.size() - room);
    stream.avail_out = static_cast<uInt>(room);
    const int status = inflate(&stream, Z_NO_FLUSH);
    bytes.remove_prefix(offered - stream.avail_in);
    out.resize(out.size() - stream.avail_out);
    if (status == Z_STREAM_END) {
      return;
    }
    require(status != Z_BUF_ERROR, "the compressed data is truncated");
    require(status == Z_OK, "the compressed data is damaged: {}",
            stream.msg != nullptr ? stream.msg : zError(status));
  }
}

// The last member's size, modulo 2^32. It is 0 if the last bytes cannot be a size.
size_t declared_gzip_size(std::string_view bytes) {
  std::uint32_t size = 0;
  if (bytes.size() >= sizeof size) {
    std::memcpy(&size, bytes.data() + bytes.size() - sizeof size, sizeof size);
  }
  return size / kBestDeflateRatio <= bytes.size() ? size : 0;
}

}  // namespace

size_t unpacked_limit(size_t packed_size) {
  return std::min(size_t{2} << 30U, (size_t{128} << 20U) + 100 * packed_size);
}

std::string gunzip(std::string_view bytes) {
  const size_t limit = unpacked_limit(bytes.size());
  const size_t declared = declared_gzip_size(bytes);
  require(declared <= limit,
          "the gzip file is truncated, or unpacks to over the limit of {} MiB: unpack it first",
          limit >> 20U);
  std::string out;
  out.reserve(declared + 1);
  while (is_gzip(bytes)) {
    inflate_stream(bytes, kGzipWrapper, limit + 1, out);
    require(out.size() <= limit,
            "the gzip file unpacks to over the limit of {} MiB: unpack it first", limit >> 20U);
  }
  require(bytes.find_first_not_of('\0') == std::string_view::npos,
          "the gzip file is damaged: {} other bytes follow its last member", bytes.size());
  return out;
}

std::string inflate_zlib(std::string_view bytes, size_t most) {
  std::string out;
  out.reserve(std::min(most, kBestDeflateRatio * bytes.size()));
  inflate_stream(bytes, kZlibWrapper, most, out);
  return out;
}

}  // namespace kinkbound::io
