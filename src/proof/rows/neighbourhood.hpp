// The changes to a row that a radius allows.
#pragma once

#include "kinkbound/question.hpp"

namespace kinkbound::proof {

/// How far each coordinate of one row can fall and rise. Each is at most one rounding short, and
/// is 0 only if it is exactly 0.
struct Room {
  Vector down;
  Vector up;
};

/// The points x of `domain` with |(x - row) / scale| <= radius. The row must lie in the domain.
struct Neighbourhood {
  /// Takes the domain, the norm, the inputs' scales and which inputs may differ from `checked`,
  /// which must have come from `checked_question`.
  Neighbourhood(const Question& checked, Index inputs);

  Domain domain;
  Norm norm;
  /// 0 for an input that does not change.
  Vector scale;

  void find_room(const double* row, double radius, Room& room) const;
  /// At least <slopes, x - row> at all those points x, if `slopes` is finite.
  [[nodiscard]] double largest_gain(const double* slopes, const Room& room, double radius) const;
  /// A box or a ball that holds them.
  [[nodiscard]] Domain cover(const double* row, double radius) const;
};

}  // namespace kinkbound::proof
