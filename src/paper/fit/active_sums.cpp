#include "paper/fit/active_sums.hpp"

#include <algorithm>

#include "base/simd.hpp"

namespace kinkbound::fitting {
namespace {

constexpr Index kSumTile = ActiveSums::kTile;
constexpr Index kGroupRows = 5;
/// The tables of this many groups fit in the first-level cache.
constexpr Index kGroupsAtOnce = 6;
constexpr Index kRowsAtOnce = kGroupRows * kGroupsAtOnce;

KINKBOUND_VECTORISED void mark_active(std::uint8_t* __restrict codes, const float* __restrict sums,
                                      Index count, int bit) {
  const auto mark = static_cast<std::uint8_t>(1 << bit);
  for (Index j = 0; j < count; ++j) {
    codes[j] |= sums[j] > 0 ? mark : 0;
  }
}

/// Adds the sums over `kRowsAtOnce` rows, for one tile of columns.
KINKBOUND_VECTORISED void add_active(float* __restrict active, const float* __restrict rows,
                                     Index row_stride, const std::uint8_t* __restrict codes,
                                     Index code_stride, Index units) {
  alignas(64) float tables[kGroupsAtOnce][1 << kGroupRows][kSumTile];
  for (auto& table : tables) {
    std::fill_n(table[0], kSumTile, 0.0F);
    for (int known = 1; known < 1 << kGroupRows; known *= 2, rows += row_stride) {
      for (int code = 0; code < known; ++code) {
#pragma GCC ivdep
        for (Index k = 0; k < kSumTile; ++k) {
          table[known + code][k] = table[code][k] + rows[k];
        }
      }
    }
  }
  for (Index j = 0; j < units; ++j, active += kSumTile) {
    const float* sums[kGroupsAtOnce];
#pragma GCC unroll 6
    for (Index group = 0; group < kGroupsAtOnce; ++group) {
      sums[group] = tables[group][codes[group * code_stride + j]];
    }
#pragma GCC ivdep
#pragma GCC unroll 4
    for (Index k = 0; k < kSumTile; ++k) {
      active[k] +=
          (sums[0][k] + sums[1][k]) + (sums[2][k] + sums[3][k]) + (sums[4][k] + sums[5][k]);
    }
  }
}

}  // namespace

void ActiveSums::set_rows(View<const float> inputs, const float* weights, Index units) {
  const Index blocks = (inputs.rows + kRowsAtOnce - 1) / kRowsAtOnce;
  const Index tiles = inputs.cols / kTile + 1;
  rows_.setZero(blocks * kRowsAtOnce, tiles * kTile);
  total_.setZero(rows_.cols());
  for (Index i = 0; i < inputs.rows; ++i) {
    rows_.row(i).head(inputs.cols) =
        weights[i] * Eigen::Map<const FloatVector>(inputs.data + i * inputs.stride, inputs.cols);
    rows_(i, inputs.cols) = weights[i];
    total_ += rows_.row(i);
  }
  codes_.setZero(blocks * kGroupsAtOnce, units);
  active_.setZero(tiles, units * kTile);
}

void ActiveSums::sum_units(const FloatMatrix& sums, Index begin, Index end) {
  for (Index i = 0; i < sums.rows(); ++i) {
    mark_active(&codes_(i / kGroupRows, begin), &sums(i, begin), end - begin,
                static_cast<int>(i % kGroupRows));
  }
  for (Index tile = 0; tile < active_.rows(); ++tile) {
    for (Index i = 0; i < rows_.rows(); i += kRowsAtOnce) {
      add_active(&active_(tile, begin * kTile), &rows_(i, tile * kTile), rows_.cols(),
                 &codes_(i / kGroupRows, begin), codes_.cols(), end - begin);
    }
  }
}

}  // namespace kinkbound::fitting
