// RangeMethod::chords, the way of finding ranges that certificates of format 2 rely on.
#pragma once

#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {

/// Puts a smooth unit between two lines that are parallel to its chord. Its range must be finite.
void set_chord_lines(const Activation& activation, UnitBounds& bounds);

}  // namespace kinkbound::proof
