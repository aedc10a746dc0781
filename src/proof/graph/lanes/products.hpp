// Linear steps on rows of vectors.
#pragma once

#include "proof/graph/lanes/plan.hpp"
#include "proof/graph/lanes/vector.hpp"

namespace kinkbound::proof::lanes {
namespace {

/// Columns of vectors in a tile. Its sums must fit the registers.
constexpr Size kTileColumns = kWidth == 16 ? 6 : 3;

struct Operands {
  /// Each has one row of `stride` vectors for each entry.
  const Floats* from;
  Floats* to;
  Size stride;
  /// Otherwise the result replaces `to`.
  bool add;
};

template <int kColumns>
inline void multiply_tile(const float* weights, Size depth, const Operands& at) {
  Floats sums[kRowsInATile][kColumns] = {};
  const Floats* from = at.from;
  for (Size k = 0; k < depth; ++k, weights += kRowsInATile, from += at.stride) {
#pragma GCC unroll 4
    for (int row = 0; row < kRowsInATile; ++row) {
#pragma GCC unroll 6
      for (int column = 0; column < kColumns; ++column) {
        sums[row][column] += weights[row] * from[column];
      }
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < kRowsInATile; ++row) {
#pragma GCC unroll 6
    for (int column = 0; column < kColumns; ++column) {
      Floats& to = at.to[row * at.stride + column];
      to = at.add ? to + sums[row][column] : sums[row][column];
    }
  }
}

// Sums by blocks have far fewer roundings in a row than one long sum.
template <int kColumns = kTileColumns>
void multiply_dense(const Step& step, const float* weights, Size columns, const Operands& at) {
  if constexpr (kColumns > 1) {
    if (columns < kColumns) {
      multiply_dense<kColumns - 1>(step, weights, columns, at);
      return;
    }
  }
  for (Size first = 0; first < step.columns; first += kColumnsInABlock) {
    const Size depth =
        step.columns - first < kColumnsInABlock ? step.columns - first : kColumnsInABlock;
    for (Size row = 0; row < step.rows; row += kRowsInATile) {
      multiply_tile<kColumns>(
          weights + row * step.columns + first * kRowsInATile, depth,
          {at.from + first * at.stride, at.to + row * at.stride, at.stride, at.add || first > 0});
    }
  }
}

/// On the first `columns` vectors of each row. `weights` are the step's own, or their sizes.
inline void multiply_rows(const Step& step, const float* weights, Size columns, Operands at) {
  if (step.starts.empty()) {
    for (Size tiles = (columns + kTileColumns - 1) / kTileColumns; tiles > 0; --tiles) {
      const Size taken = columns / tiles;
      multiply_dense(step, weights, taken, at);
      at.from += taken;
      at.to += taken;
      columns -= taken;
    }
    return;
  }
  for (Size row = 0; row < step.rows; ++row, at.to += at.stride) {
    for (Size column = 0; column < columns; ++column) {
      Floats sum = at.add ? at.to[column] : Floats{};
      for (Size k = step.starts[row]; k < step.starts[row + 1]; ++k) {
        sum += weights[k] * at.from[step.places[k] * at.stride + column];
      }
      at.to[column] = sum;
    }
  }
}

}  // namespace
}  // namespace kinkbound::proof::lanes
