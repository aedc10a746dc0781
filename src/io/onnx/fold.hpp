// Elementwise operators on constants.
#pragma once

#include <span>
#include <vector>

#include "io/onnx/tensor.hpp"

namespace kinkbound::io {

/// One element of each operand.
using Numbers = std::span<const double>;

inline bool is_always_exact(Numbers /*operands*/, double /*result*/) { return true; }
inline bool is_never_exact(Numbers /*operands*/, double /*result*/) { return false; }

/// Broadcasts the constants and applies `function`. The result has the first one's type: if that
/// is an integer, it is cut towards zero.
Tensor folded(const std::vector<Tensor>& operands, double (*function)(Numbers),
              bool (*is_exact)(Numbers, double) = is_always_exact);

}  // namespace kinkbound::io
