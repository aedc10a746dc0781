#include "formats/containers/zip.hpp"

#include <zlib.h>

#include <algorithm>
#include <memory>

#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

constexpr std::uint64_t kMaxZipMembers = 1'000'000;
constexpr std::uint64_t kMaxZipInflated = std::uint64_t{4} << 30U;
// Deflate spends at least two bits on 258 bytes.
constexpr std::uint64_t kMaxZipRatio = 1032;
// A larger stored member is a buffer that many tensors share, of which little may be needed.
constexpr std::uint64_t kMaxZipChecksummed = std::uint64_t{1} << 30U;

void require_sound_zip(bool sound) {
  require(sound, "the zip archive is truncated or damaged: copy or save it again");
}

void require_sound_member(bool sound, const std::string& name) {
  if (!sound) {
    refuse("member {} of the archive is damaged: copy or save the file again", in_quotes(name));
  }
}

std::string_view zip_part(std::string_view bytes, std::uint64_t place, std::uint64_t size) {
  require_sound_zip(place <= bytes.size() && size <= bytes.size() - place);
  return bytes.substr(place, size);
}

std::uint64_t zip_number(std::string_view record, size_t place, size_t size) {
  std::uint64_t value = 0;
  zip_part(record, place, size).copy(reinterpret_cast<char*>(&value), size);
  return value;
}

struct ZipDirectory {
  std::string_view records;
  std::uint64_t count = 0;
};

// The file ends with the end record and its comment. Zip64 puts a locator just before them.
ZipDirectory zip_directory(std::string_view bytes) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLocatorSize = 20;
  const size_t tail = bytes.size() - std::min(bytes.size(), kEndSize + 0xffff);
  require_sound_zip(bytes.size() >= kEndSize);
  const size_t found = bytes.substr(tail).rfind("PK\x05\x06", bytes.size() - tail - kEndSize);
  require_sound_zip(found != std::string_view::npos);
  const size_t end = tail + found;
  if (end >= kLocatorSize && bytes.substr(end - kLocatorSize).starts_with("PK\x06\x07")) {
    const std::string_view wide = zip_part(bytes, zip_number(bytes, end - kLocatorSize + 8, 8), 56);
    require_sound_zip(wide.starts_with("PK\x06\x06"));
    return {zip_part(bytes, zip_number(wide, 48, 8), zip_number(wide, 40, 8)),
            zip_number(wide, 32, 8)};
  }
  return {zip_part(bytes, zip_number(bytes, end + 16, 4), zip_number(bytes, end + 12, 4)),
          zip_number(bytes, end + 10, 2)};
}

// The extra field with the tag 1 holds the numbers that did not fit in 32 bits.
std::string_view zip64_field(std::string_view extras) {
  while (extras.size() >= 4) {
    const std::string_view field = extras.substr(4, zip_number(extras, 2, 2));
    if (zip_number(extras, 0, 2) == 1) {
      return field;
    }
    extras.remove_prefix(4 + field.size());
  }
  return {};
}

}  // namespace

ZipArchive::ZipArchive(std::string_view bytes) : bytes_(bytes) {
  auto [records, count] = zip_directory(bytes);
  require(count <= kMaxZipMembers, "the archive has {} members, over the limit of {}", count,
          kMaxZipMembers);
  for (std::uint64_t i = 0; i < count; ++i) {
    list_next(records);
  }
  require_sound_zip(records.empty());
}

void ZipArchive::list_next(std::string_view& directory) {
  constexpr size_t kFixedSize = 46;
  const std::string_view record = zip_part(directory, 0, kFixedSize);
  require_sound_zip(record.starts_with("PK\x01\x02"));
  std::string name(zip_part(directory, kFixedSize, zip_number(record, 28, 2)));
  const std::string_view extras =
      zip_part(directory, kFixedSize + name.size(), zip_number(record, 30, 2));
  const size_t length = kFixedSize + name.size() + extras.size() + zip_number(record, 32, 2);
  directory.remove_prefix(zip_part(directory, 0, length).size());

  const std::uint64_t method = zip_number(record, 10, 2);
  const bool encrypted = (zip_number(record, 8, 2) & 1U) != 0;
  Member member{.size = zip_number(record, 24, 4),
                .packed_size = zip_number(record, 20, 4),
                .header_place = zip_number(record, 42, 4),
                .checksum = zip_number(record, 16, 4),
                .stored = method == 0,
                .readable = !encrypted && (method == 0 || method == Z_DEFLATED)};
  std::string_view wide = zip64_field(extras);
  for (std::uint64_t* number : {&member.size, &member.packed_size, &member.header_place}) {
    if (*number == 0xffffffff) {
      *number = zip_number(wide, 0, 8);
      wide.remove_prefix(8);
    }
  }
  if (name.ends_with('/') && member.size == 0) {
    return;
  }
  if (!members_.emplace(name, member).second) {
    refuse("the archive has two members named {}", in_quotes(name));
  }
  names_.push_back(std::move(name));
}

ZipArchive::Member& ZipArchive::member_named(const std::string& name) {
  const auto found = members_.find(name);
  require(found != members_.end(), "the archive is damaged: it has no member {}", in_quotes(name));
  require(found->second.readable,
          "member {} is encrypted, or compressed other than by deflate: save the file again",
          in_quotes(name));
  return found->second;
}

std::string_view ZipArchive::packed_bytes(const std::string& name, const Member& member) const {
  const std::string_view header = zip_part(bytes_, member.header_place, 30);
  const std::uint64_t after = member.header_place + header.size();
  require_sound_member(header.starts_with("PK\x03\x04") &&
                           zip_part(bytes_, after, zip_number(header, 26, 2)) == name &&
                           (member.stored ? member.size == member.packed_size
                                          : member.size / kMaxZipRatio <= member.packed_size),
                       name);
  return zip_part(bytes_, after + name.size() + zip_number(header, 28, 2), member.packed_size);
}

std::string ZipArchive::unpack(const std::string& name, std::string_view packed, size_t count) {
  require(count <= kMaxZipInflated - inflated_bytes_,
          "member {} would take the unpacked data over the limit of 4 GiB: save it uncompressed",
          in_quotes(name));
  inflated_bytes_ += count;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_streamp)> closer(&stream, inflateEnd);
  // Growing step by step, a false size costs no more than the data that is really there.
  constexpr size_t kStep = size_t{1} << 22U;
  std::string bytes;
  for (size_t done = 0; done < count; done = bytes.size() - stream.avail_out) {
    bytes.resize(std::min(done + kStep, count));
    const size_t offered = std::min(packed.size(), kStep);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + done);
    stream.avail_out = bytes.size() - done;
    const int status = inflate(&stream, Z_NO_FLUSH);
    require_sound_member(
        status == Z_OK || (status == Z_STREAM_END && bytes.size() - stream.avail_out == count),
        name);
    packed.remove_prefix(offered - stream.avail_in);
  }
  return bytes;
}

std::string_view ZipArchive::read(const std::string& name) {
  Member& member = member_named(name);
  if (member.bytes) {
    return *member.bytes;
  }
  std::string_view bytes = packed_bytes(name, member);
  if (!member.stored) {
    member.inflated = unpack(name, bytes, member.size);
    bytes = member.inflated;
  }
  // PyTorch can be told to write zero in place of checksums.
  if (!member.stored || (member.checksum != 0 && member.size <= kMaxZipChecksummed)) {
    const auto* data = reinterpret_cast<const Bytef*>(bytes.data());
    require_sound_member(crc32_z(0, data, bytes.size()) == member.checksum, name);
  }
  member.bytes = bytes;
  return bytes;
}

std::string ZipArchive::peek(const std::string& name, size_t count) {
  const Member& member = member_named(name);
  const std::string_view packed = packed_bytes(name, member);
  return member.stored ? std::string(packed.substr(0, count))
                       : unpack(name, packed, std::min<std::uint64_t>(count, member.size));
}

}  // namespace kinkbound::io
