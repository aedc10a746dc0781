// Products with few columns or few entries, where a BLAS call would cost more than its arithmetic.
#pragma once

#include "base/blas.hpp"

namespace kinkbound {

constexpr Index kLanes = 8;

constexpr Index padded(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

/// c = a * b, or c += a * b. The columns of b and c number a multiple of kLanes, and neither is
/// transposed. Allocates nothing. Falls back on `multiply` where BLAS is faster.
void narrow_multiply(View<float> c, View<const float> a, View<const float> b, bool add = false);
void narrow_multiply(View<double> c, View<const double> a, View<const double> b, bool add = false);

}  // namespace kinkbound
