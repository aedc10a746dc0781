#include "io/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "io/file.hpp"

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
    Index length = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), length);
    require(error == std::errc() && shape.size() <= kMaxRank,
            "the shape in the npy header is damaged");
    shape.push_back(length);
    text = skip_any(text.substr(end - text.data()), "L, ");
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

void fortran_to_row_major(const Shape& shape, const std::vector<double>& values, double* out) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  Shape position(shape.size(), 0);
  Index target = 0;
  for (const double value : values) {
    out[target] = value;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      target += strides[axis];
      if (++position[axis] < shape[axis]) {
        break;
      }
      target -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
}

}  // namespace

void NpyArray::decode_to(double* out) const {
  std::string swapped(big_endian ? data : "");
  for (auto first = swapped.begin(); first != swapped.end(); first += byte_size(element)) {
    std::reverse(first, first + byte_size(element));
  }
  const std::string_view little_endian = big_endian ? swapped : data;
  if (!fortran_order) {
    decode(element, little_endian, out);
    return;
  }
  std::vector<double> values(element_count(shape));
  decode(element, little_endian, values.data());
  fortran_to_row_major(shape, values, out);
}

NpyArray parse_npy(std::string_view bytes) {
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
                 .element = npy_element(type),
                 .big_endian = type.starts_with('>'),
                 .fortran_order = npy_field(header, "fortran_order").starts_with("True"),
                 .data = bytes.substr(start + length)};
  const Index needed = element_count(array.shape) * byte_size(array.element);
  require(std::ssize(array.data) == needed, "the npy file {}: the shape {} takes {} bytes, not {}",
          std::ssize(array.data) < needed ? "is truncated" : "has data after its array",
          shape_text(array.shape), needed, array.data.size());
  return array;
}

}  // namespace kinkbound::io
