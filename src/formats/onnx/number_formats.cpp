#include "formats/onnx/number_formats.hpp"

#include <algorithm>
#include <cmath>

namespace kinkbound::io {
namespace {

struct FloatFormat {
  int digits;
  int max_exponent;
};

FloatFormat float_format(Element element) {
  switch (element) {
    case Element::f32:
      return {24, 127};
    case Element::f16:
      return {11, 15};
    case Element::bf16:
      return {8, 127};
    default:
      return {53, 1023};
  }
}

IntegerRange range_of_bits(int bits, bool is_signed) {
  const double half = std::ldexp(1, bits - 1);
  return is_signed ? IntegerRange{-half, half - 1} : IntegerRange{0, 2 * half - 1};
}

}  // namespace

double rounded_to(Element element, double value) {
  if (value == 0 || !std::isfinite(value)) {
    return value;
  }
  const FloatFormat format = float_format(element);
  const int last_place = std::max(std::ilogb(value), 1 - format.max_exponent) - format.digits + 1;
  const double result = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  const bool overflows = result != 0 && std::ilogb(result) > format.max_exponent;
  return overflows ? std::copysign(HUGE_VAL, value) : result;
}

int significant_bits(Element element) { return float_format(element).digits; }

IntegerRange integer_range(Element element) {
  const bool is_signed = element == Element::i64 || element == Element::i32 ||
                         element == Element::i16 || element == Element::i8;
  return range_of_bits(8 * static_cast<int>(byte_size(element)), is_signed);
}

const NarrowFormat* NarrowFormat::find(Index data_type) {
  // By number, because the schema that the build finds may be older than these types.
  static constexpr NarrowFormat kFormats[] = {
      {17, 8, Kind::byte_float, 0, 0, Element::f8_e4m3},       // FLOAT8E4M3FN
      {18, 8, Kind::byte_float, 0, 0, Element::f8_e4m3_fnuz},  // FLOAT8E4M3FNUZ
      {19, 8, Kind::byte_float, 0, 0, Element::f8_e5m2},       // FLOAT8E5M2
      {20, 8, Kind::byte_float, 0, 0, Element::f8_e5m2_fnuz},  // FLOAT8E5M2FNUZ
      {21, 4, Kind::unsigned_integer},                         // UINT4
      {22, 4, Kind::signed_integer},                           // INT4
      {23, 4, Kind::finite, 1, 1},                             // FLOAT4E2M1
      {24, 8, Kind::power_of_two, 0, 127},                     // FLOAT8E8M0
      {25, 2, Kind::unsigned_integer},                         // UINT2
      {26, 2, Kind::signed_integer},                           // INT2
      {27, 6, Kind::finite, 3, 1},                             // FLOAT6E2M3
      {28, 6, Kind::finite, 2, 3}};                            // FLOAT6E3M2
  const auto* found = std::ranges::find(kFormats, data_type, &NarrowFormat::data_type);
  return found == std::end(kFormats) ? nullptr : found;
}

IntegerRange NarrowFormat::range() const {
  return range_of_bits(bits, kind == Kind::signed_integer);
}

double NarrowFormat::value(unsigned code) const {
  const unsigned sign_bit = 1U << (bits - 1);
  const bool negative = (code & sign_bit) != 0;
  if (is_integer()) {
    return kind == Kind::signed_integer && negative ? code - 2.0 * sign_bit : code;
  }
  if (kind == Kind::power_of_two) {
    return code == 2 * sign_bit - 1 ? NAN : std::ldexp(1, static_cast<int>(code) - bias);
  }
  const unsigned magnitude = code & (sign_bit - 1);
  const unsigned exponent = magnitude >> fraction_bits;
  const unsigned one = 1U << fraction_bits;
  const unsigned fraction = magnitude & (one - 1);
  const double result = std::ldexp(exponent == 0 ? fraction : one + fraction,
                                   static_cast<int>(std::max(exponent, 1U)) - bias - fraction_bits);
  return negative ? -result : result;
}

void NarrowFormat::decode(std::string_view bytes, std::span<double> out) const {
  if (kind == Kind::byte_float) {
    io::decode(element, bytes.substr(0, out.size()), out.data());
    return;
  }
  std::vector<double> table(size_t{1} << bits);
  for (unsigned code = 0; code < table.size(); ++code) {
    table[code] = value(code);
  }
  unsigned pending = 0;
  int pending_bits = 0;
  size_t next = 0;
  for (double& number : out) {
    if (pending_bits < bits) {
      pending |= unsigned{static_cast<unsigned char>(bytes[next++])} << pending_bits;
      pending_bits += 8;
    }
    number = table[pending & (table.size() - 1)];
    pending >>= bits;
    pending_bits -= bits;
  }
}

}  // namespace kinkbound::io
