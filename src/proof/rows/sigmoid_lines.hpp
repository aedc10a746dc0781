// CROWN's chords and tangents for an activation that is convex below 0, concave above, and
// symmetric about its point at 0. They are tighter than two parallel lines.
#pragma once

#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {

/// Whether it is tanh, the sigmoid or softsign.
bool is_sigmoidal(const Activation& activation);

/// Such an activation lies between the first line and the second on this finite range.
std::pair<Line, Line> sigmoid_lines(const Activation& activation, Interval range);

}  // namespace kinkbound::proof
