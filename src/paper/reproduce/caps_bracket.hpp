// Branching is slow to find and bound the thin lenses where hundreds of caps overlap, so this
// narrows the bracket from the geometry. The lower end is the checker's exact slope between two
// points in the lens of two opposite caps, and the upper end is that of proof::CapGeometry.
#pragma once

#include "kinkbound/construct.hpp"
#include "paper/reproduce/record.hpp"

namespace kinkbound::reproduction {

/// A bracket for the cap network of `data`, whose labels are -1 and 1. The general search is slow
/// to find and bound the thin lenses where caps overlap, so this works from their geometry. The
/// lower end is 0 if no opposite caps overlap, and the upper end is infinite if three might meet.
Interval caps_bracket(const Dataset& data, const Construction& built);

}  // namespace kinkbound::reproduction
