// Shapes and number types, as all the file formats share them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/number.hpp"
#include "kinkbound/matrix.hpp"

namespace kinkbound::io {

using Shape = std::vector<Index>;

constexpr Index kMaxElements = Index{1} << 28;
constexpr size_t kMaxRank = 32;

/// Throws InputError for a negative length, or a shape past the limits.
Index element_count(std::span<const Index> shape);
/// "[7, 5]".
std::string shape_text(std::span<const Index> shape);

enum class Element : std::uint8_t {
  f64,
  f32,
  f16,
  f8_e4m3,
  f8_e5m2,
  f8_e4m3_fnuz,
  f8_e5m2_fnuz,
  bf16,
  i64,
  i32,
  i16,
  i8,
  u64,
  u32,
  u16,
  u8
};

Index byte_size(Element element);
inline bool is_float(Element element) { return element <= Element::bf16; }

/// Widens little-endian elements at any alignment. Exact, but for integers beyond 2^53.
void decode(Element element, std::string_view bytes, double* out);

/// Refuses NaN and infinity. `owner` is such as "tensor 'w'".
void require_finite_values(std::span<const double> values, std::string_view owner);

}  // namespace kinkbound::io
