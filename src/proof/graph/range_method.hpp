#pragma once

#include <cstdint>

namespace kinkbound::proof {

/// A way to find the ranges of units. Claims hold only on ranges as narrow as those that they were
/// made for, and a way that is better as a rule may be worse on one unit. So a certificate names
/// its way, a released way never changes, and a better one is added here.
enum class RangeMethod : std::uint8_t {
  /// A smooth unit lies between two lines parallel to its chord.
  chords,
  /// It lies between tangents, which are tuned for each bound.
  tangents,
};

constexpr RangeMethod kNewestRangeMethod = RangeMethod::tangents;

}  // namespace kinkbound::proof
