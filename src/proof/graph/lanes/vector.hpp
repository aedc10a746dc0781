// As many floats as the widest vector that this file is compiled for. Like all of the kernel, it is
// private to each file that includes it.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace kinkbound::proof::lanes {
namespace {

#if defined(__AVX512F__)
constexpr int kWidth = 16;
#elif defined(__AVX2__)
constexpr int kWidth = 8;
#else
constexpr int kWidth = 4;
#endif

using Floats [[gnu::vector_size(4 * kWidth), gnu::may_alias]] = float;
using Flags [[gnu::vector_size(4 * kWidth)]] = std::int32_t;

inline Floats all(float value) { return value - Floats{}; }

inline Floats size_of(Floats values) {
  return __builtin_bit_cast(Floats, __builtin_bit_cast(Flags, values) & 0x7fffffff);
}

/// These two may drop a NaN, so every size that they see also goes into one sum that is checked.
inline Floats upper_of(Floats a, Floats b) { return a > b ? a : b; }
inline Floats lower_of(Floats a, Floats b) { return a < b ? a : b; }

/// The root of a sum of squares, some of which may have underflowed.
inline Floats root_of(Floats squares) {
  squares += 0x1p-100F;
  Floats roots{};
#pragma GCC unroll 16
  for (int lane = 0; lane < kWidth; ++lane) {
    roots[lane] = __builtin_sqrtf(squares[lane]);
  }
  return roots;
}

inline bool any_of(Flags flags) {
  std::int32_t found = 0;
  for (int lane = 0; lane < kWidth; ++lane) {
    found |= flags[lane];
  }
  return found != 0;
}

}  // namespace
}  // namespace kinkbound::proof::lanes
