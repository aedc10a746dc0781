// An activation on a finite range, known by its values at a few points and by its slopes
// between them. That is enough to prove where a line of any slope clears it.
#pragma once

#include <array>
#include <span>

#include "proof/graph/unit_bounds.hpp"

namespace kinkbound::proof {

class SampledCurve {
 public:
  static constexpr int kMostPieces = 32;

  /// The points are equally far apart, or with `dense_near_zero`, closer where activations bend.
  SampledCurve(const Activation& activation, Interval range, int pieces, bool dense_near_zero);

  /// Contains activation(u) - slope * u.
  [[nodiscard]] Interval offsets(double slope) const;
  /// For each rising share of the range, the line under the curve (side 0) or over it (side 1) that
  /// is about the nearest there.
  void nearest_lines(int side, std::span<const double> shares, Line* lines) const;

  struct Parabola {
    double curvature;
    double offset;
  };
  /// The mean slope over the middle half of the range.
  [[nodiscard]] double middle_slope() const;
  /// Wherever u = t + e, with |t| <= reach and e in `rest`, activation(u) - slope * u is at least
  /// (side 0) or at most (side 1) offset + curvature * t^2.
  [[nodiscard]] Parabola nearest_parabola(int side, double slope, double reach,
                                          Interval rest) const;

 private:
  int pieces_;
  std::array<double, kMostPieces + 1> points_;
  std::array<Interval, kMostPieces + 1> values_;
  std::array<Interval, kMostPieces> slopes_;
};

/// Contains the activation's value at a finite point.
Interval value_at(const Activation& activation, double u);
/// Contains value - slope * u.
Interval offset_of(Interval value, double slope, double u);

}  // namespace kinkbound::proof
