// Tests the norm of a Jacobian that is affine on a box, at each corner.
#pragma once

#include "proof/graph/lanes/plan.hpp"
#include "proof/graph/lanes/vector.hpp"

namespace kinkbound::proof::lanes {
namespace {

/// At most `kMost` entries, each of which is parts[0] + the sum of t_k parts[k + 1] for t in a
/// cube.
template <int kInputs, int kMost>
struct AffineEntries {
  int count = 0;
  Floats parts[kInputs + 1][kMost];

  /// Calls visit(entries) at each corner, until it returns false. Each entry is one sum of its
  /// parts.
  template <typename Visit>
  void at_corners(const Visit& visit) const {
    Floats sums[kInputs][kMost];
    for (unsigned corner = 0; corner < 1U << kInputs; ++corner) {
      // The sums over the higher bits are still those of the last corner.
      for (int k = corner == 0 ? kInputs - 1 : __builtin_ctz(corner); k >= 0; --k) {
        const Floats* before = k == kInputs - 1 ? parts[0] : sums[k + 1];
        const float sign = (corner >> k & 1U) == 0 ? 1 : -1;
        for (int place = 0; place < count; ++place) {
          sums[k][place] = before[place] + sign * parts[k + 1][place];
        }
      }
      if (!visit(sums[0])) {
        return;
      }
    }
  }
};

/// Squared, in the 2-norm.
inline Floats norm_power(const Floats* entries, int count, LaneNorm norm) {
  Floats total{};
  for (int k = 0; k < count; ++k) {
    if (norm == LaneNorm::l2) {
      total += entries[k] * entries[k];
    } else {
      total =
          norm == LaneNorm::l1 ? total + size_of(entries[k]) : upper_of(size_of(entries[k]), total);
    }
  }
  return total;
}

inline Floats vector_norm(const Floats* entries, int count, LaneNorm norm) {
  const Floats power = norm_power(entries, count, norm);
  return norm == LaneNorm::l2 ? root_of(power) : power;
}

/// The lower triangle of the Gram matrix of `side` rows.
template <int kInputs>
void form_gram(const Floats* rows, int side, int length, Floats (&gram)[kInputs][kInputs]) {
  for (int i = 0; i < side; ++i) {
    for (int j = 0; j <= i; ++j) {
      Floats sum{};
      for (int k = 0; k < length; ++k) {
        sum += rows[i * length + k] * rows[j * length + k];
      }
      gram[i][j] = sum;
    }
  }
}

/// Where `square` I less that Gram matrix has an LDL' factorisation with positive pivots. With its
/// rounding and the Gram matrix's, it is then over -2 side (side + length + 8) u square.
template <int kInputs>
Flags passes_cholesky(const Floats* rows, int side, int length, Floats square) {
  Floats gram[kInputs][kInputs];
  form_gram(rows, side, length, gram);
  Flags passes = square > 0;
  // Schur complements are kept as `square` I less `gram`.
  for (int k = 0; k < side; ++k) {
    const Floats pivot = square - gram[k][k];
    passes &= pivot > 0x1p-24F * square;
    for (int i = k + 1; i < side; ++i) {
      const Floats multiple = gram[i][k] / pivot;
      for (int j = k + 1; j <= i; ++j) {
        gram[i][j] += multiple * gram[j][k];
      }
    }
  }
  return passes;
}

/// A little under the spectral norm.
template <int kInputs>
Floats spectral_estimate(const Floats* rows, int side, int length) {
  Floats gram[kInputs][kInputs];
  form_gram(rows, side, length, gram);
  Floats trace = all(0x1p-100F);
  Floats squares{};
  for (int i = 0; i < side; ++i) {
    trace += gram[i][i];
    for (int j = 0; j <= i; ++j) {
      squares += (i == j ? 1.0F : 2.0F) * gram[i][j] * gram[i][j];
    }
  }
  return root_of(squares / trace);
}

}  // namespace
}  // namespace kinkbound::proof::lanes
