#pragma once

#include <cfenv>
#include <limits>

#include "base/require.hpp"

namespace kinkbound {

/// Every error bound assumes IEEE's default mode, which other code in the process can change.
inline void require_default_arithmetic() {
  require(std::fegetround() == FE_TONEAREST,
          "this thread does not round to nearest, so nothing can be proved: reset its mode");
  const volatile double least = std::numeric_limits<double>::denorm_min();
  const volatile double doubled = least + least;
  require(doubled > 0,
          "this thread flushes subnormal numbers to zero, so nothing can be proved: turn that off "
          "(in PyTorch, with torch.set_flush_denormal(False))");
}

}  // namespace kinkbound
