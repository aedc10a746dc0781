// The changes to a row that a radius allows.
#pragma once

#include "kinkbound/question.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

/// The points x of `domain` with |(x - row) / scale| <= radius. The row must lie in the domain.
struct Neighbourhood {
  /// Takes the domain, the norm, the inputs' scales and which inputs may differ from `checked`,
  /// which must have come from `checked_question`.
  Neighbourhood(const Question& checked, Index inputs);

  Domain domain;
  Norm norm;
  /// 0 for an input that does not change.
  Vector scale;

  /// Writes the sides of a box that holds them, and holds the row. They may be infinite.
  void find_box(const double* row, double radius, Interval* sides) const;
  /// A box or a ball that holds them.
  [[nodiscard]] Domain cover(const double* row, double radius) const;
};

}  // namespace kinkbound::proof
