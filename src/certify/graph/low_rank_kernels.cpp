#include "certify/graph/low_rank_kernels.hpp"

#include <cmath>

#include "base/simd.hpp"

namespace kinkbound {
namespace {

template <typename T>
[[gnu::always_inline]] inline T squared_length(const T* __restrict row, Index rank) {
  T sums[kLanes] = {};
  for (Index first = 0; first < rank; first += kLanes) {
    for (Index k = 0; k < kLanes; ++k) {
      sums[k] += row[first + k] * row[first + k];
    }
  }
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

/// Calls visit(k) for k from 0 to rank - 1, in blocks that the compiler can vectorise whole.
template <typename Visit>
[[gnu::always_inline]] inline void for_lanes(Index rank, const Visit& visit) {
  for (Index first = 0; first < rank; first += kLanes) {
#pragma GCC ivdep
    for (Index k = 0; k < kLanes; ++k) {
      visit(first + k);
    }
  }
}

template <typename T>
[[gnu::always_inline]] inline void gather_rows_as(const UnstableRows& units, const T* rows,
                                                  T* copies, T* squares) {
  const Index rank = units.rank;
  for (Index i = 0; i < units.count; ++i, copies += rank) {
    const T* row = rows + (units.entries[i] - units.first_unit) * rank;
    for_lanes(rank, [&](Index k) { copies[k] = row[k]; });
    squares[i] = squared_length(row, rank);
  }
}

template <typename T>
[[gnu::always_inline]] inline void mix_rows_as(const UnstableRows& units, T* rows, Index size,
                                               const T* middles, const T* factors, const T* terms) {
  const Index rank = units.rank;
  for (Index j = 0; j < size; ++j) {
    T* row = rows + j * rank;
    const T middle = middles[j];
    for_lanes(rank, [&](Index k) { row[k] *= middle; });
  }
  for (Index i = 0; i < units.count; ++i, terms += rank) {
    T* row = rows + (units.entries[i] - units.first_unit) * rank;
    const T factor = factors[i];
    for_lanes(rank, [&](Index k) { row[k] += factor * terms[k]; });
  }
}

template <typename T>
[[gnu::always_inline]] inline void update_directions_as(Index count, Index rank, const T* rows,
                                                        const T* lengths, T momentum, T* directions,
                                                        T* extrapolated) {
  // Columns that the solution does not use would decay into subnormal numbers, which are slow.
  constexpr T kLeastEntry = 1e-9;
  for (Index i = 0; i < count; ++i, rows += rank, directions += rank, extrapolated += rank) {
    const T inverse = 1 / lengths[i];
    for_lanes(rank, [&](Index k) {
      const T direction = rows[k] * inverse + kLeastEntry;
      extrapolated[k] = direction + momentum * (direction - directions[k]);
      directions[k] = direction;
    });
    const T ratio = std::sqrt(squared_length(directions, rank) /
                              (squared_length(extrapolated, rank) + kLeastEntry * kLeastEntry));
    for_lanes(rank, [&](Index k) { extrapolated[k] *= ratio; });
  }
}

}  // namespace

KINKBOUND_VECTORISED void gather_rows(const UnstableRows& units, const float* rows, float* copies,
                                      float* squares) {
  gather_rows_as(units, rows, copies, squares);
}

void gather_rows(const UnstableRows& units, const double* rows, double* copies, double* squares) {
  gather_rows_as(units, rows, copies, squares);
}

KINKBOUND_VECTORISED void mix_rows(const UnstableRows& units, float* rows, Index size,
                                   const float* middles, const float* factors, const float* terms) {
  mix_rows_as(units, rows, size, middles, factors, terms);
}

void mix_rows(const UnstableRows& units, double* rows, Index size, const double* middles,
              const double* factors, const double* terms) {
  mix_rows_as(units, rows, size, middles, factors, terms);
}

KINKBOUND_VECTORISED void update_directions(Index count, Index rank, const float* rows,
                                            const float* lengths, float momentum, float* directions,
                                            float* extrapolated) {
  update_directions_as(count, rank, rows, lengths, momentum, directions, extrapolated);
}

void update_directions(Index count, Index rank, const double* rows, const double* lengths,
                       double momentum, double* directions, double* extrapolated) {
  update_directions_as(count, rank, rows, lengths, momentum, directions, extrapolated);
}

}  // namespace kinkbound
