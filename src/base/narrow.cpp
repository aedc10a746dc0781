#include "base/narrow.hpp"

#include <algorithm>
#include <cstdint>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound {
namespace {

// Keeps the rows of a transposed factor in the first-level cache.
constexpr Index kDepthBlock = 64;
constexpr Index kMostFloatColumns = 32;
constexpr Index kMostDoubleColumns = 64;
constexpr Index kMostCachedEntries = Index{1} << 15;
constexpr Index kLeastSharedWork = Index{1} << 21;

/// What a tile asks the memory for, a little at each step. It may lie beyond the matrix.
struct Prefetch {
  std::uintptr_t address;
  Index step;
};

// A large `a` comes from memory, so what follows the tile at (row, first) is asked for in order, at
// the pace of use. A thread's share of a transposed factor is not contiguous, and is asked for one
// stored row at a time.
template <typename T>
[[gnu::always_inline]] inline Prefetch prefetch_after(const View<const T>& a, Index row,
                                                      Index first, Index tall) {
  const auto at = [&](Index entry, Index step) {
    return Prefetch{reinterpret_cast<std::uintptr_t>(a.data) + entry * sizeof(T), step};
  };
  constexpr Index kSize = sizeof(T);
  if (!a.transposed) {
    return at((row + tall) * a.stride, tall * kSize);
  }
  const Index next_block = (first + kDepthBlock) * a.stride;
  if (a.stride - a.rows < kLanes) {
    return at(next_block + row * kDepthBlock, tall * kSize);
  }
  return at(next_block + row * kDepthBlock / a.rows * a.stride, a.rows * kSize / kDepthBlock + 1);
}

/// Sums of `kRows` rows and `kCols` columns, held in vectors of `kBytes`.
template <typename T, int kRows, int kCols, int kBytes>
[[gnu::always_inline]] inline void narrow_tile(T* c, Index c_stride, const T* a, Index row_step,
                                               Index depth_step, const T* b, Index b_stride,
                                               Index depth, bool add, Prefetch ahead) {
  using Lanes [[gnu::vector_size(kBytes), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
  constexpr int kParts = kCols * sizeof(T) / kBytes;
  Lanes sums[kRows][kParts] = {};
  for (Index l = 0; l < depth; ++l, a += depth_step, b += b_stride, ahead.address += ahead.step) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 2
      for (int part = 0; part < kParts; ++part) {
        sums[i][part] += a[i * row_step] * reinterpret_cast<const Lanes*>(b)[part];
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 2
    for (int part = 0; part < kParts; ++part) {
      Lanes& target = reinterpret_cast<Lanes*>(c + i * c_stride)[part];
      target = add ? target + sums[i][part] : sums[i][part];
    }
  }
}

template <typename T, int kTall, int kCols, int kBytes>
[[gnu::always_inline]] inline void narrow_tiles(const View<T>& c, const View<const T>& a,
                                                const View<const T>& b, bool add) {
  const Index row_step = a.transposed ? 1 : a.stride;
  const Index depth_step = a.transposed ? a.stride : 1;
  const Index block = a.transposed ? kDepthBlock : a.cols + 1;
  for (Index first = 0; first == 0 || first < a.cols; first += block, add = true) {
    const Index depth = std::min(block, a.cols - first);
    for (Index row = 0; row < c.rows;) {
      const Index left = c.rows - row;
      const T* from = a.data + row * row_step + first * depth_step;
      const Prefetch ahead = prefetch_after(a, row, first, kTall);
      for (Index col = 0; col < c.cols; col += kCols) {
        T* to = c.data + row * c.stride + col;
        const T* by = b.data + first * b.stride + col;
        if (left >= kTall) {
          narrow_tile<T, kTall, kCols, kBytes>(to, c.stride, from, row_step, depth_step, by,
                                               b.stride, depth, add, ahead);
        } else if (left >= 2) {
          narrow_tile<T, 2, kCols, kBytes>(to, c.stride, from, row_step, depth_step, by, b.stride,
                                           depth, add, ahead);
        } else {
          narrow_tile<T, 1, kCols, kBytes>(to, c.stride, from, row_step, depth_step, by, b.stride,
                                           depth, add, ahead);
        }
      }
      row += left >= kTall ? kTall : std::min<Index>(left, 2);
    }
  }
}

KINKBOUND_VECTORISED void usual_kernel(const View<float>& c, const View<const float>& a,
                                       const View<const float>& b, bool add) {
  if (c.cols % 16 == 0) {
    narrow_tiles<float, 6, 16, 32>(c, a, b, add);
  } else {
    narrow_tiles<float, 8, 8, 32>(c, a, b, add);
  }
}

KINKBOUND_VECTORISED void usual_kernel(const View<double>& c, const View<const double>& a,
                                       const View<const double>& b, bool add) {
  narrow_tiles<double, 4, 8, 32>(c, a, b, add);
}

#if defined(__x86_64__) && !defined(KINKBOUND_SANITIZED)
template <typename T>
bool has_wide_tiles(const View<T>& c) {
  return c.cols * sizeof(T) % 64 == 0 && __builtin_cpu_supports("avx512f");
}

template <typename T>
[[gnu::target("avx512f,fma")]] void wide_kernel(const View<T>& c, const View<const T>& a,
                                                const View<const T>& b, bool add) {
  if (c.cols * sizeof(T) % 128 == 0) {
    narrow_tiles<T, 8, 128 / sizeof(T), 64>(c, a, b, add);
  } else {
    narrow_tiles<T, 8, 64 / sizeof(T), 64>(c, a, b, add);
  }
}
#else
template <typename T>
bool has_wide_tiles(const View<T>& /*c*/) {
  return false;
}

template <typename T>
void wide_kernel(const View<T>& c, const View<const T>& a, const View<const T>& b, bool add) {
  usual_kernel(c, a, b, add);
}
#endif

template <typename T>
void narrow_kernel(const View<T>& c, const View<const T>& a, const View<const T>& b, bool add) {
  has_wide_tiles(c) ? wide_kernel(c, a, b, add) : usual_kernel(c, a, b, add);
}

template <typename T>
void narrow_or_blas(const View<T>& c, const View<const T>& a, const View<const T>& b, bool add,
                    Index most_columns) {
  const Index work = c.rows * c.cols * a.cols;
  // While `b` stays in the cache, wide vectors are not worth BLAS's packing.
  const bool small =
      work < kLeastSharedWork && b.rows * b.cols <= kMostCachedEntries && has_wide_tiles(c);
  if (c.cols > most_columns && !small) {
    multiply(c, a, b, 1, add ? 1 : 0);
  } else if (work < kLeastSharedWork) {
    narrow_kernel(c, a, b, add);
  } else {
    parallel_ranges(c.rows, static_cast<double>(work) / kLanes, [&](Index begin, Index end) {
      narrow_kernel(c.row_range(begin, end), a.row_range(begin, end), b, add);
    });
  }
}

}  // namespace

void narrow_multiply(View<float> c, View<const float> a, View<const float> b, bool add) {
  narrow_or_blas(c, a, b, add, kMostFloatColumns);
}

void narrow_multiply(View<double> c, View<const double> a, View<const double> b, bool add) {
  narrow_or_blas(c, a, b, add, kMostDoubleColumns);
}

}  // namespace kinkbound
