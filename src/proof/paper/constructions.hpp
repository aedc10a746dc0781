// The closed-form upper bounds of the explicit networks, with their rounding.
#pragma once

#include <optional>
#include <span>

#include "kinkbound/network.hpp"

namespace kinkbound::proof {

/// At least the constant of these ReLU units of a network with one output: each adds its own.
double unit_slopes_above(const Network& network, std::span<const Index> units);

/// The same for a network c (a(<w, x> + step) - a(<w, x>)), where the size of a'' has a closed
/// form.
std::optional<double> finite_difference_above(const Network& network, double step);

/// Caps relu(<x_i, x> - 3/4) around points x_i near the unit sphere, judged by the points' inner
/// products as float64 computes them.
class CapGeometry {
 public:
  static constexpr double kRim = 0.75;

  explicit CapGeometry(const Matrix& points);

  [[nodiscard]] bool may_overlap(double inner) const { return inner > disjoint_; }
  /// Whether the exact inner product may be above the level, and whether it surely is.
  [[nodiscard]] bool may_exceed(double inner, double level) const;
  [[nodiscard]] bool exceeds(double inner, double level) const;

  /// At least the constant on the sphere, if no caps overlap and no output weight exceeds `weight`.
  [[nodiscard]] double disjoint_constant(double weight) const;
  /// The same for weights of 4 and -4, where caps may overlap. Infinite if three might meet.
  [[nodiscard]] double pairwise_constant(double largest_inner) const;

 private:
  /// At least each point's squared length, and each inner product's error.
  double square_ = 0;
  double error_ = 0;
  double disjoint_ = 0;
};

}  // namespace kinkbound::proof
