#include "certify/ridge/relaxation_kernels.hpp"

#include <cmath>

#include "base/narrow.hpp"
#include "base/simd.hpp"

namespace kinkbound {
namespace {

using FloatLanes [[gnu::vector_size(32), gnu::aligned(4), gnu::may_alias]] = float;

// Products of two such values stay clear of subnormal numbers, which are slow.
constexpr float kNegligible = 1e-15F;

const FloatLanes* lanes(const float* values) { return reinterpret_cast<const FloatLanes*>(values); }
FloatLanes* lanes(float* values) { return reinterpret_cast<FloatLanes*>(values); }

/// Within each half of the lanes: the sums of neighbours in `left`, then those in `right`.
[[gnu::always_inline]] inline void add_neighbours(FloatLanes& left, const FloatLanes& right) {
  left = __builtin_shufflevector(left, right, 0, 2, 8, 10, 4, 6, 12, 14) +
         __builtin_shufflevector(left, right, 1, 3, 9, 11, 5, 7, 13, 15);
}

[[gnu::always_inline]] inline float sum_of_lanes(const FloatLanes& v) {
  return ((v[0] + v[4]) + (v[1] + v[5])) + ((v[2] + v[6]) + (v[3] + v[7]));
}

}  // namespace

KINKBOUND_VECTORISED float copy_as_float(float* __restrict to, const double* __restrict from,
                                         Index size) {
  FloatLanes sums = {};
  for (Index k = 0; k < size; ++k) {
    const auto value = static_cast<float>(from[k]);
    to[k] = std::abs(value) < kNegligible ? 0 : value;
  }
  Index k = 0;
  for (; k + kLanes <= size; k += kLanes) {
    sums += *lanes(to + k) * *lanes(to + k);
  }
  float sum = sum_of_lanes(sums);
  for (; k < size; ++k) {
    sum += to[k] * to[k];
  }
  return sum;
}

float copy_as_float(SparseRows<float>& to, SparseRow from) {
  float sum = 0;
  for (const auto& [column, exact] : from) {
    if (const auto value = static_cast<float>(exact); std::abs(value) >= kNegligible) {
      to.add(column, value);
      sum += value * value;
    }
  }
  to.end_row();
  return sum;
}

KINKBOUND_VECTORISED void add_outer_product(FloatMatrix& matrix, double factor, const double* left,
                                            const double* right) {
  const Index cols = matrix.cols();
  for (Index i = 0; i < matrix.rows(); ++i) {
    float* __restrict row = &matrix(i, 0);
    const double scale = factor * left[i];
    for (Index k = 0; k < cols; ++k) {
      row[k] += static_cast<float>(scale * right[k]);
    }
  }
}

KINKBOUND_VECTORISED void row_squares(const FloatMatrix& image, Index rows, const float* floors,
                                      float* squares) {
  const Index parts = image.cols() / kLanes;
  for (Index first = 0; first < rows; first += kLanes) {
    const FloatLanes* block = lanes(&image(first, 0));
    FloatLanes sums[kLanes] = {};
    for (Index part = 0; part < parts; ++part) {
#pragma GCC unroll 8
      for (Index i = 0; i < kLanes; ++i) {
        sums[i] += block[i * parts + part] * block[i * parts + part];
      }
    }
#pragma GCC unroll 4
    for (Index i = 0; i < kLanes; i += 2) {
      add_neighbours(sums[i], sums[i + 1]);
    }
    add_neighbours(sums[0], sums[2]);
    add_neighbours(sums[4], sums[6]);
    *lanes(squares + first) =
        __builtin_shufflevector(sums[0], sums[4], 0, 1, 2, 3, 8, 9, 10, 11) +
        __builtin_shufflevector(sums[0], sums[4], 4, 5, 6, 7, 12, 13, 14, 15) +
        *lanes(floors + first);
  }
}

KINKBOUND_VECTORISED void mix_images(const MixTerms& terms, Index rows, FloatMatrix& mixed) {
  const Index parts = mixed.cols() / kLanes;
  const MixTerms t = terms;
  FloatLanes* to = lanes(mixed.data());
  for (Index first = 0; first < rows; first += kLanes) {
    float weights[kLanes];
    for (Index i = 0; i < kLanes; ++i) {
      weights[i] = t.half_ranges[first + i] *
                   std::sqrt(t.other_squares[first + i] / t.own_squares[first + i]);
    }
    for (Index part = 0; part < parts; ++part) {
#pragma GCC unroll 8
      for (Index i = 0; i < kLanes; ++i) {
        const Index at = (first + i) * parts + part;
        to[at] = t.middles[first + i] * lanes(t.other)[at] + weights[i] * lanes(t.own)[at];
      }
    }
  }
}

KINKBOUND_VECTORISED void extrapolate_values(float* current, float* previous, Index size,
                                             float momentum) {
  for (Index k = 0; k < size / kLanes; ++k) {
    const FloatLanes now = lanes(current)[k];
    lanes(current)[k] = now + momentum * (now - lanes(previous)[k]);
    lanes(previous)[k] = now;
  }
}

KINKBOUND_VECTORISED float normalise_values(float* values, Index size) {
  constexpr Index kPartsPerSum = 32;
  const Index parts = size / kLanes;
  double sum = 0;
  for (Index first = 0; first < parts; first += kPartsPerSum) {
    FloatLanes sums = {};
    for (Index k = first; k < std::min(parts, first + kPartsPerSum); ++k) {
      sums += lanes(values)[k] * lanes(values)[k];
    }
    sum += sum_of_lanes(sums);
  }
  const auto norm = static_cast<float>(std::sqrt(sum));
  if (!(norm > kNegligible && std::isfinite(norm))) {
    std::fill_n(values, size, 1 / std::sqrt(static_cast<float>(size)));
    return 0;
  }
  const float scale = 1 / norm;
  for (Index k = 0; k < parts; ++k) {
    const FloatLanes unit = lanes(values)[k] * scale;
    lanes(values)[k] = ((unit < kNegligible) & (unit > -kNegligible)) != 0 ? FloatLanes{} : unit;
  }
  return norm;
}

}  // namespace kinkbound
