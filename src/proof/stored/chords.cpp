#include "proof/stored/chords.hpp"

#include "proof/graph/sampled_curve.hpp"

namespace kinkbound::proof {

void set_chord_lines(const Activation& activation, UnitBounds& bounds) {
  constexpr int kChordPieces = 4;
  const double slope = chord_slope(activation, bounds);
  const Interval offsets =
      SampledCurve(activation, bounds.range, kChordPieces, false).offsets(slope);
  bounds.lower = {slope, offsets.low};
  bounds.upper = {slope, offsets.high};
}

}  // namespace kinkbound::proof
