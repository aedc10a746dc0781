// What `sample` and the constructions share. Sums run in one fixed order, unlike those of BLAS, so
// that a row does not depend on its neighbours.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "base/random.hpp"
#include "base/require.hpp"
#include "kinkbound/network.hpp"

namespace kinkbound::sampling {

// Far from the streams of `fit` and `certify`, which are often given the same seed.
constexpr std::uint64_t kFirstRowStream = std::uint64_t{1} << 62;
constexpr std::uint64_t kTeacherStream = kFirstRowStream - 1;
constexpr std::uint64_t kConstructionStream = kFirstRowStream - 2;

constexpr Index kMostDim = 1'000'000;
constexpr Index kMostValues = Index{1} << 27;

inline void require_size(Index rows, Index dim, Index labels = 0) {
  require(dim >= 1 && dim <= kMostDim, "`dim` is {}, but must be from 1 to {}", dim, kMostDim);
  require(rows <= kMostValues / (dim + labels),
          "{} rows of {} numbers are over the limit of {} numbers: ask for fewer", rows,
          dim + labels, kMostValues);
}

inline double ordered_dot(const double* a, const double* b, Index size) {
  std::array<double, 4> sums{};
  Index i = 0;
  for (; i + 4 <= size; i += 4) {
    for (Index lane = 0; lane < 4; ++lane) {
      sums[lane] += a[i + lane] * b[i + lane];
    }
  }
  for (; i < size; ++i) {
    sums[0] += a[i] * b[i];
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// Uniform on the unit sphere, or else N(0, I / dim).
inline void draw_point(Random& random, double* point, Index dim, bool on_sphere = true) {
  for (Index i = 0; i < dim; ++i) {
    point[i] = random.normal();
  }
  const double length =
      std::sqrt(on_sphere ? ordered_dot(point, point, dim) : static_cast<double>(dim));
  for (Index i = 0; i < dim; ++i) {
    point[i] /= length;
  }
}

/// ReLU units with one output, and every weight 0.
inline Network blank_network(Index width, Index dim) {
  return {Matrix::Zero(width, dim), Vector::Zero(width), Matrix::Zero(1, width), Vector::Zero(1),
          Matrix()};
}

}  // namespace kinkbound::sampling
