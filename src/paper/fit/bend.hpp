// An activation as the training uses it. Around a center, and in units of a spread,
//
//     activation(center + spread v) = constant + spread (middle v + reach bend(v)),
//
// where no slope of `bend` exceeds 1 in size. The skip term cancels the part `middle v`.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "kinkbound/fit.hpp"

namespace kinkbound::fitting {

struct Bend {
  static constexpr int kPiecesPerUnit = 64;
  static constexpr int kPieces = 4096;

  /// Throws InputError unless the activation's slope is bounded.
  Bend(const Activation& activation, Penalty penalty);

  /// The place of v in `slopes` and `intercepts`. The outermost pieces go on for ever.
  [[nodiscard]] static int piece_of(float v) {
    const float place = v * kPiecesPerUnit + kPieces / 2.0F;
    return static_cast<int>(std::min(std::max(0.0F, place), kPieces - 1.0F));
  }

  double center = 0;
  double spread = 1;
  double middle = 0;
  /// 0 for a linear activation.
  double reach = 0;
  /// Set if the bend is one kink at 0, with this slope below it and 1 above. It then looks the same
  /// at every scale, and needs no table.
  std::optional<float> left_slope;
  /// Otherwise these tabulate its chords.
  std::vector<float> slopes;
  std::vector<float> intercepts;
};

/// Whether networks with this activation and a skip term are just those with ReLU.
bool has_one_kink(const Activation& activation);

/// Throws InputError for an activation that no network of bounded slope can be trained with.
void require_bounded_slope(const Activation& activation);

}  // namespace kinkbound::fitting
