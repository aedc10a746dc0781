// Elementwise operators on constants.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx/tensor.hpp"

namespace kinkbound::io {

/// One element of each operand.
using Numbers = std::span<const double>;

inline bool is_always_exact(Numbers /*operands*/, double /*result*/) { return true; }
inline bool is_never_exact(Numbers /*operands*/, double /*result*/) { return false; }

/// Broadcasts the constants and applies `function`. The result has the first one's type: if that
/// is an integer, it is cut towards zero.
Tensor worked_out(const std::vector<Tensor>& operands, double (*function)(Numbers),
                  bool (*is_exact)(Numbers, double) = is_always_exact);

/// Rounds the result of the operator `op` on constants to its own type, as a runtime does. Refuses
/// one whose last bits runtimes do not agree on.
void round_as_runtime(std::string_view op, Tensor& result);

/// Refuses whole numbers that would wrap around in their type.
void require_no_overflow(const Tensor& result);

}  // namespace kinkbound::io
