#include "formats/containers/npy.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

constexpr std::array<std::pair<std::string_view, Element>, 12> kNpyTypes{{{"f8", Element::f64},
                                                                          {"f4", Element::f32},
                                                                          {"f2", Element::f16},
                                                                          {"i8", Element::i64},
                                                                          {"i4", Element::i32},
                                                                          {"i2", Element::i16},
                                                                          {"i1", Element::i8},
                                                                          {"u8", Element::u64},
                                                                          {"u4", Element::u32},
                                                                          {"u2", Element::u16},
                                                                          {"u1", Element::u8},
                                                                          {"b1", Element::u8}}};

std::string_view skip_any(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// The header is a Python dictionary. Returns the text from the value of `key` on.
std::string_view npy_field(std::string_view header, std::string_view key) {
  const size_t place = header.find(key);
  require(place != std::string_view::npos, "the npy header has no '{}'", key);
  return skip_any(header.substr(place + key.size()), "'\": ");
}

Shape npy_shape(std::string_view text) {
  require(text.starts_with('('), "the shape in the npy header is damaged");
  Shape shape;
  for (text = skip_any(text.substr(1), " "); !text.starts_with(')');) {
    const std::string_view word = text.substr(0, text.find_first_of("L, )"));
    const std::optional<Index> length = parse_number<Index>(word);
    require(length && shape.size() <= kMaxRank, "the shape in the npy header is damaged");
    shape.push_back(length.value_or(0));
    text = skip_any(text.substr(word.size()), "L, ");
  }
  return shape;
}

Element npy_element(std::string_view type) {
  for (const auto& [name, element] : kNpyTypes) {
    if (name == skip_any(type, "<>|=")) {
      return element;
    }
  }
  refuse("the array has the dtype {}, which is not read: save it with astype(float)",
         in_quotes(type));
}

void read_npy_type(std::string_view type, NpyArray& array) {
  array.big_endian = type.starts_with('>');
  const std::string_view name = skip_any(type, "<>|=");
  require(!name.starts_with('O'),
          "the array holds Python objects: save it with astype(float), or astype(str) for words");
  if (!name.starts_with('U') && !name.starts_with('S')) {
    array.element = npy_element(type);
    return;
  }
  constexpr Index kMostCharacters = 1 << 16;
  array.character_size = name.starts_with('U') ? 4 : 1;
  array.characters = parse_number<Index>(name.substr(1)).value_or(0);
  require(array.characters >= 1 && array.characters <= kMostCharacters,
          "the array has the dtype {}, but strings may have 1 to {} characters", in_quotes(type),
          kMostCharacters);
}

}  // namespace

NpyRows::NpyRows(const NpyArray& array, Index rows)
    : array_(array), columns_(element_count(array.shape) / rows) {
  require(array.character_size == 0, "the array holds strings, not numbers");
  if (!array.fortran_order || array.shape.size() < 2) {
    return;
  }
  offsets_ = {0};
  Index stride = rows;
  for (const Index length : std::span(array.shape).subspan(1)) {
    std::vector<Index> longer;
    for (const Index offset : offsets_) {
      for (Index i = 0; i < length; ++i) {
        longer.push_back(offset + i * stride);
      }
    }
    offsets_ = std::move(longer);
    stride *= length;
  }
}

void NpyRows::decode_row(Index row, double* out) {
  const Index size = array_.item_size();
  if (offsets_.empty() && !array_.big_endian) {
    decode(array_.element, array_.data.substr(row * columns_ * size, columns_ * size), out);
    return;
  }
  gathered_.clear();
  for (Index column = 0; column < columns_; ++column) {
    const Index place = offsets_.empty() ? row * columns_ + column : row + offsets_[column];
    gathered_ += array_.data.substr(place * size, size);
    if (array_.big_endian) {
      std::reverse(gathered_.end() - size, gathered_.end());
    }
  }
  decode(array_.element, gathered_, out);
}

void NpyArray::decode_to(double* out) const {
  const Index count = element_count(shape);
  if (count == 0) {
    return;
  }
  const Index rows = shape.size() < 2 ? 1 : shape[0];
  NpyRows source(*this, rows);
  for (Index row = 0; row < rows; ++row) {
    source.decode_row(row, out + row * (count / rows));
  }
}

NpyArray parse_npy_header(std::string_view bytes) {
  require(is_npy(bytes) && bytes.size() >= 12, "the npy file is truncated");
  const int version = static_cast<unsigned char>(bytes[6]);
  require(version >= 1 && version <= 3, "version {} of the npy format is not read", version);
  const size_t start = version == 1 ? 10 : 12;
  size_t length = 0;
  std::memcpy(&length, bytes.data() + 8, start - 8);
  require(length <= bytes.size() - start, "the npy file is truncated inside its header");
  const std::string_view header = bytes.substr(start, length);

  std::string_view type = npy_field(header, "descr");
  require(!type.starts_with('['), "the array has named fields: save a plain array of numbers");
  type = type.substr(0, type.find_first_of("'\""));
  NpyArray array{.shape = npy_shape(npy_field(header, "shape")),
                 .fortran_order = npy_field(header, "fortran_order").starts_with("True"),
                 .data = bytes.substr(start + length)};
  read_npy_type(type, array);
  return array;
}

NpyArray parse_npy(std::string_view bytes) {
  NpyArray array = parse_npy_header(bytes);
  const Index needed = element_count(array.shape) * array.item_size();
  require(std::ssize(array.data) == needed, "the npy file {}: the shape {} takes {} bytes, not {}",
          std::ssize(array.data) < needed ? "is truncated" : "has data after its array",
          shape_text(array.shape), needed, array.data.size());
  return array;
}

}  // namespace kinkbound::io
