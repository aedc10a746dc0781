// Rounding to ONNX's number types, and decoding those that only quantised weights use.
#pragma once

#include <string_view>

#include "lower/elements.hpp"

namespace kinkbound::io {

/// To nearest, ties to even. What is not a float type counts as float64.
double rounded_to(Element element, double value);
int significant_bits(Element element);

struct IntegerRange {
  double least;
  double most;
};
IntegerRange integer_range(Element element);

/// Floats of 8 bits or fewer, and integers of 4 or 2.
struct NarrowFormat {
  enum class Kind : std::uint8_t {
    unsigned_integer,
    signed_integer,
    finite,        ///< every code is a number
    byte_float,    ///< as `element`
    power_of_two,  ///< an exponent alone
  };
  Index data_type;
  int bits;
  Kind kind;
  int fraction_bits = 0;
  int bias = 0;
  Element element = Element::u8;

  /// Null unless this TensorProto.DataType is narrow.
  static const NarrowFormat* find(Index data_type);

  [[nodiscard]] bool is_integer() const { return kind <= Kind::signed_integer; }
  [[nodiscard]] IntegerRange range() const;
  [[nodiscard]] double value(unsigned code) const;
  /// Elements are packed without gaps, lowest bits first.
  [[nodiscard]] Index byte_count(Index count) const { return (count * bits + 7) / 8; }
  void decode(std::string_view bytes, std::span<double> out) const;
};

/// The label of decoded narrow values. It does not tell their type, so nothing converts to it.
constexpr Element kNarrowElement = Element::u64;

}  // namespace kinkbound::io
