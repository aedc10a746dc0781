// A level 5 file (save -v6 and -v7) is a header and a run of tagged elements, which may nest.
#include <algorithm>
#include <array>
#include <utility>

#include "base/require.hpp"
#include "formats/containers/gzip.hpp"
#include "formats/mat/array.hpp"

namespace kinkbound::io {
namespace {

using MatKind = MatArray::Kind;

constexpr size_t kLevel5HeaderSize = 128;
constexpr size_t kMatTagSize = 8;
constexpr int kMaxMatNesting = 16;
// A few bytes can declare a sparse matrix of any size.
constexpr Index kMaxSparseMatEntries = Index{1} << 25;

constexpr size_t kMatMatrixType = 14;
constexpr size_t kMatCompressedType = 15;
// The last three are UTF-8, UTF-16 and UTF-32.
constexpr std::array<std::pair<size_t, Element>, 13> kMatNumberTypes{{{1, Element::i8},
                                                                      {2, Element::u8},
                                                                      {3, Element::i16},
                                                                      {4, Element::u16},
                                                                      {5, Element::i32},
                                                                      {6, Element::u32},
                                                                      {7, Element::f32},
                                                                      {9, Element::f64},
                                                                      {12, Element::i64},
                                                                      {13, Element::u64},
                                                                      {16, Element::u8},
                                                                      {17, Element::u16},
                                                                      {18, Element::u32}}};

enum class MatClass : std::uint8_t {
  cell = 1,
  structure = 2,
  text = 4,
  sparse = 5,
  first_number = 6,
  last_number = 15,
  opaque = 17,
};
constexpr std::uint32_t kMatComplexFlag = 0x800;
constexpr std::uint32_t kMatLogicalFlag = 0x200;

void require_sound_mat(bool sound, std::string_view fault) {
  require(sound, "the MATLAB file is truncated or damaged: {}", fault);
}

void mark_mat(MatArray& array, MatKind kind, const char* description) {
  array.kind = kind;
  array.description = description;
}

class Level5Parser {
 public:
  explicit Level5Parser(std::string_view bytes)
      : big_endian_(bytes[kLevel5HeaderSize - 2] == 'M'), limit_(unpacked_limit(bytes.size())) {}

  MatFile parse(std::string_view bytes) {
    MatFile file;
    while (!bytes.empty()) {
      Tagged element = take(bytes);
      if (element.type == kMatCompressedType) {
        std::string_view inside = file.unpacked.emplace_back(unpack(element.bytes));
        element = take(inside);
      }
      MatArray variable = array(element, 0);
      // MATLAB keeps the contents of objects in a last variable without a name.
      if (!variable.name.empty()) {
        file.variables.push_back(std::move(variable));
      }
    }
    return file;
  }

 private:
  struct Tagged {
    size_t type;
    std::string_view bytes;
  };

  [[nodiscard]] size_t tag_word(std::string_view bytes, Index position) const {
    require_sound_mat(bytes.size() >= kMatTagSize, "an element is missing");
    return static_cast<size_t>(MatNumbers{bytes, Element::u32, big_endian_}[position]);
  }

  Tagged take(std::string_view& bytes) const {
    const size_t first = tag_word(bytes, 0);
    // Up to four bytes may lie in the tag itself, whose first word then holds their count too.
    const bool small = first >> 16U != 0;
    const size_t start = small ? 4 : kMatTagSize;
    const size_t size = small ? first >> 16U : tag_word(bytes, 1);
    require_sound_mat(size <= (small ? 4 : bytes.size() - start), "an element is cut short");
    const Tagged element{first & 0xffffU, bytes.substr(start, size)};
    const size_t end = start + size;
    const size_t padded = (end + kMatTagSize - 1) / kMatTagSize * kMatTagSize;
    bytes.remove_prefix(element.type == kMatCompressedType ? end : std::min(padded, bytes.size()));
    return element;
  }

  MatNumbers take_numbers(std::string_view& bytes) const {
    const Tagged element = take(bytes);
    for (const auto& [type, stored] : kMatNumberTypes) {
      if (type == element.type && element.bytes.size() % byte_size(stored) == 0) {
        return {element.bytes, stored, big_endian_};
      }
    }
    refuse("the MATLAB file is damaged: an element of type {} holds no numbers", element.type);
  }

  MatNumbers take_integers(std::string_view& bytes, Index at_least) const {
    const MatNumbers numbers = take_numbers(bytes);
    require_sound_mat(
        !is_float(numbers.element) && byte_size(numbers.element) <= 4 && numbers.size() >= at_least,
        "an array's sizes or flags are wrong");
    return numbers;
  }

  static std::string_view checked_name(std::string_view padded) {
    const std::string_view name = padded.substr(0, padded.find('\0'));
    require(name.size() <= kMaxMatName, "a MATLAB name is over the limit of {} characters",
            kMaxMatName);
    return name;
  }

  std::string unpack(std::string_view packed) {
    const size_t size = kMatTagSize + tag_word(inflate_zlib(packed, kMatTagSize), 1);
    unpacked_ += size;
    require(unpacked_ <= limit_,
            "the MATLAB file unpacks to over the limit of {} MiB: save only the network, or use "
            "save -v6",
            limit_ >> 20U);
    // Asking for more than there is makes zlib reach the checksum.
    std::string bytes = inflate_zlib(packed, size + kMatTagSize);
    require_sound_mat(bytes.size() < size + kMatTagSize, "a compressed variable is too long");
    return bytes;
  }

  MatArray array(const Tagged& element, int depth) {
    require_sound_mat(element.type == kMatMatrixType, "an element is no array");
    require(depth <= kMaxMatNesting,
            "cells and structs nest deeper than the limit of {}: save only the network",
            kMaxMatNesting);
    require(++arrays_ <= kMaxMatArrays,
            "the MATLAB file is over the limit of {} arrays: save only the network", kMaxMatArrays);
    MatArray result;
    std::string_view bytes = element.bytes;
    if (bytes.empty()) {
      return result;
    }
    const auto flags = static_cast<std::uint32_t>(static_cast<Index>(take_integers(bytes, 1)[0]));
    const auto kind = static_cast<MatClass>(flags & 0xffU);
    if (kind != MatClass::opaque) {
      const MatNumbers lengths = take_integers(bytes, 2);
      require(lengths.size() <= Index{kMaxRank}, "an array has over the limit of {} axes",
              kMaxRank);
      for (Index axis = 0; axis < lengths.size(); ++axis) {
        result.shape.push_back(static_cast<Index>(lengths[axis]));
        require_sound_mat(result.shape.back() >= 0, "an array has a negative length");
      }
    }
    result.name = checked_name(take(bytes).bytes);
    if (std::ranges::count(result.shape, 0) == 0) {
      read_contents(kind, flags, bytes, depth, result);
    }
    return result;
  }

  void read_contents(MatClass kind, std::uint32_t flags, std::string_view bytes, int depth,
                     MatArray& result) {
    if ((flags & kMatComplexFlag) != 0) {
      mark_mat(result, MatKind::unread, "complex");
    } else if (kind >= MatClass::first_number && kind <= MatClass::last_number) {
      mark_mat(result, MatKind::dense, "an array of numbers");
      result.numbers = take_numbers(bytes);
      require_sound_mat(result.numbers.size() == element_count(result.shape),
                        "an array's entries do not fill its shape");
    } else if (kind == MatClass::text) {
      result.numbers = take_numbers(bytes);
      const bool plain = result.numbers.size() == element_count(result.shape);
      mark_mat(result, plain ? MatKind::text : MatKind::unread,
               plain ? "text" : "text beyond ASCII");
    } else if (kind == MatClass::sparse && (flags & kMatLogicalFlag) == 0) {
      read_sparse(bytes, result);
    } else if (kind == MatClass::cell) {
      mark_mat(result, MatKind::cell, "a cell array");
      for (Index left = element_count(result.shape); left > 0; --left) {
        result.items.push_back(array(take(bytes), depth + 1));
      }
    } else if (kind == MatClass::structure) {
      read_struct(bytes, depth, result);
    } else {
      mark_mat(result, MatKind::unread,
               kind == MatClass::sparse ? "sparse and logical" : "an object or a function");
    }
  }

  void read_sparse(std::string_view bytes, MatArray& result) const {
    require_sound_mat(result.shape.size() == 2, "a sparse matrix has over two axes");
    if (result.shape[0] > kMaxSparseMatEntries / result.shape[1]) {
      mark_mat(result, MatKind::unread, "sparse with over 2^25 entries (store it with full)");
      return;
    }
    mark_mat(result, MatKind::sparse, "a sparse matrix");
    result.items.resize(2);
    result.items[0].numbers = take_integers(bytes, 0);
    result.items[1].numbers = take_integers(bytes, 0);
    result.numbers = take_numbers(bytes);
  }

  void read_struct(std::string_view bytes, int depth, MatArray& result) {
    mark_mat(result, MatKind::structure, "a struct");
    const auto length = static_cast<Index>(take_integers(bytes, 1)[0]);
    const std::string_view names = take(bytes).bytes;
    if (names.empty()) {
      return;
    }
    require_sound_mat(length > 0 && names.size() % length == 0, "a struct's names are wrong");
    std::vector<std::string_view> fields;
    const Index count = std::ssize(names) / length;
    const Index total = count * element_count(result.shape);
    for (Index item = 0; item < total; ++item) {
      if (item < count) {
        fields.push_back(checked_name(names.substr(item * length, length)));
      }
      result.items.push_back(array(take(bytes), depth + 1));
      result.items.back().name = fields[item % count];
    }
  }

  bool big_endian_;
  size_t limit_;
  size_t unpacked_ = 0;
  size_t arrays_ = 0;
};

// The header ends in the version and the letters MI, each as a 16-bit number. Version 1 is level 5,
// and version 2 is HDF5, whatever the header's text says.
bool has_mat_version(std::string_view bytes, char version) {
  const std::string_view end = bytes.substr(std::min(bytes.size(), kLevel5HeaderSize - 4), 4);
  return end == std::string{0, version, 'I', 'M'} || end == std::string{version, 0, 'M', 'I'};
}

}  // namespace

bool is_mat_level5(std::string_view bytes) {
  return bytes.starts_with("MATLAB ") ||
         (has_mat_version(bytes, 1) && bytes.substr(0, 4).find('\0') == std::string_view::npos);
}

MatFile parse_mat_level5(std::string_view bytes) {
  if (bytes.starts_with("MATLAB 7.3") || has_mat_version(bytes, 2)) {
    return parse_mat_version73(bytes);
  }
  require_sound_mat(has_mat_version(bytes, 1), "its header is wrong");
  return Level5Parser(bytes).parse(bytes.substr(kLevel5HeaderSize));
}

}  // namespace kinkbound::io
