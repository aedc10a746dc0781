// The work of an iteration on single rows. Each row has `rank` numbers, a multiple of kLanes.
#pragma once

#include "base/narrow.hpp"

namespace kinkbound {

/// The unstable units of one node.
struct UnstableRows {
  Index count;
  const std::int32_t* entries;
  /// The node's first unit, which `entries` count from.
  Index first_unit;
  Index rank;
};

/// Copies the unstable units' rows out of a node's, and sets their squared lengths.
void gather_rows(const UnstableRows& units, const float* rows, float* copies, float* squares);
void gather_rows(const UnstableRows& units, const double* rows, double* copies, double* squares);

/// rows[j] *= middles[j] for all `size` rows, and then rows[unit i] += factors[i] * terms[i].
void mix_rows(const UnstableRows& units, float* rows, Index size, const float* middles,
              const float* factors, const float* terms);
void mix_rows(const UnstableRows& units, double* rows, Index size, const double* middles,
              const double* factors, const double* terms);

/// For each of `count` rows: direction = row / length, and then extrapolated = direction +
/// momentum * (direction - the former direction), brought to the same length.
void update_directions(Index count, Index rank, const float* rows, const float* lengths,
                       float momentum, float* directions, float* extrapolated);
void update_directions(Index count, Index rank, const double* rows, const double* lengths,
                       double momentum, double* directions, double* extrapolated);

}  // namespace kinkbound
