// A level 4 file is a run of matrices, each after five integers and its name.
#include <array>
#include <optional>

#include "base/require.hpp"
#include "formats/mat/array.hpp"

namespace kinkbound::io {
namespace {

constexpr size_t kLevel4HeaderSize = 20;
constexpr std::array kLevel4Elements{Element::f64, Element::f32, Element::i32,
                                     Element::i16, Element::u16, Element::u8};

struct Level4Header {
  bool big_endian;
  Element element;
  /// 0 for numbers, 1 for text and 2 for a sparse matrix.
  Index form;
  Shape shape;
  bool complex;
  size_t name_size;
};

std::optional<Level4Header> level4_header(std::string_view bytes) {
  if (bytes.size() < kLevel4HeaderSize) {
    return std::nullopt;
  }
  for (const bool big_endian : {false, true}) {
    const MatNumbers words{bytes, Element::u32, big_endian};
    const auto word = [&](Index position) { return static_cast<Index>(words[position]); };
    // The type's decimal digits are the byte order, 0, the number type and the form.
    const Index type = word(0) - (big_endian ? 1000 : 0);
    const auto name_size = static_cast<size_t>(word(4));
    if (type >= 0 && type / 10 < std::ssize(kLevel4Elements) && type % 10 <= 2 && word(3) <= 1 &&
        name_size >= 2 && name_size <= kMaxMatName + 1) {
      return Level4Header{big_endian,   kLevel4Elements.at(type / 10),
                          type % 10,    {word(1), word(2)},
                          word(3) == 1, name_size};
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_mat_level4(std::string_view bytes) { return level4_header(bytes).has_value(); }

MatFile parse_mat_level4(std::string_view bytes) {
  MatFile file;
  while (!bytes.empty()) {
    const std::optional<Level4Header> header = level4_header(bytes);
    if (!header) {
      refuse("the MATLAB file is truncated or damaged after {} variables", file.variables.size());
    }
    const auto size =
        static_cast<size_t>(element_count(header->shape) * byte_size(header->element));
    const size_t start = kLevel4HeaderSize + header->name_size;
    const size_t end = start + (header->complex ? 2 * size : size);
    require(end <= bytes.size(), "the MATLAB file is truncated");
    require(file.variables.size() < kMaxMatArrays, "the MATLAB file is over the limit of {} arrays",
            kMaxMatArrays);
    MatArray& array = file.variables.emplace_back();
    array.name = bytes.substr(kLevel4HeaderSize, header->name_size - 1);
    array.shape = header->shape;
    array.numbers = {bytes.substr(start, size), header->element, header->big_endian};
    if (header->complex || header->form == 2) {
      array.kind = MatArray::Kind::unread;
      array.description = header->complex ? "complex" : "sparse in level 4 (use save -v7)";
    } else if (size > 0) {
      array.kind = header->form == 1 ? MatArray::Kind::text : MatArray::Kind::dense;
      array.description = header->form == 1 ? "text" : "an array of numbers";
    }
    bytes.remove_prefix(end);
  }
  return file;
}

}  // namespace kinkbound::io
