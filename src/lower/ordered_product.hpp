#pragma once

#include "base/blas.hpp"

namespace kinkbound::io {

/// a * b, with the same bits on every processor: each entry is summed in order, with no fused
/// multiply-add. A certificate names its network by those bits. Neither view may be transposed.
Matrix ordered_product(View<const double> a, View<const double> b);

}  // namespace kinkbound::io
