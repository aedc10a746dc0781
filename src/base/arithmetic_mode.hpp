#pragma once

#include <cfenv>
#include <limits>

#include "base/require.hpp"

namespace kinkbound {

/// Every error bound assumes IEEE's default mode, which other code in the process can change.
inline void require_default_arithmetic() {
  // On x86 fegetround reads only the x87 unit's mode, so doubles are asked directly: one sum lies
  // nearer to the double above it, and the other nearer to the one below.
  const volatile double one = 1;
  const volatile double up = one + 0x1.8p-53;
  const volatile double down = one + 0x1p-54;
  require(std::fegetround() == FE_TONEAREST && up > 1 && down == 1,
          "this thread does not round to nearest, so nothing can be proved: reset its mode");
  const volatile double least = std::numeric_limits<double>::denorm_min();
  const volatile double doubled = least + least;
  require(doubled > 0,
          "this thread flushes subnormal numbers to zero, so nothing can be proved: turn that off "
          "(in PyTorch, with torch.set_flush_denormal(False))");
}

}  // namespace kinkbound
