// What the writer, the reader and the fingerprints of certificates share.
#pragma once

#include <zlib.h>

#include <bit>

#include "proof/certificate/certificate.hpp"

namespace kinkbound::proof::encoding {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "KINKCERT";
constexpr std::uint8_t kSkipsRangesTag = 8;
constexpr std::uint8_t kFirstClaimTag = 16;
/// Added to the method, if a preparation follows it.
constexpr std::uint8_t kPreparedTag = 128;
/// The same, if a way of finding ranges follows it, before any preparation.
constexpr std::uint8_t kRangeMethodTag = 64;

template <typename T>
void put(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename List>
void put_list(const List& list, std::string& bytes) {
  write_count(std::ssize(list), bytes);
  for (const auto value : list) {
    put(value, bytes);
  }
}

inline std::uint32_t extend_crc(std::uint32_t crc, const void* data, size_t size) {
  return size == 0 ? crc : crc32_z(crc, static_cast<const Bytef*>(data), size);
}

inline bool has_radii(Claim::Kind kind) {
  return kind == Claim::Kind::ellipsoid || kind == Claim::Kind::folded ||
         kind == Claim::Kind::randomised;
}

}  // namespace kinkbound::proof::encoding
