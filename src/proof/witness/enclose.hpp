// The outputs of a network at a point, in real arithmetic.
#pragma once

#include <utility>
#include <vector>

#include "kinkbound/network.hpp"
#include "model/exact.hpp"

namespace kinkbound::proof {

/// The true value is within `radius` of `center`.
struct Enclosure {
  Rational center;
  Rational radius;
};

/// The point scale * base + offset * (the unit vector of `axis`). This form reaches rational points
/// of the sphere, and its products with rows of doubles cost no more than those of doubles.
struct ExactPoint {
  /// `coordinates` must be finite.
  explicit ExactPoint(Vector coordinates) : base(std::move(coordinates)) {}

  [[nodiscard]] Rational coordinate(Index k) const;
  /// The inner product with a row of as many doubles as the point has coordinates.
  [[nodiscard]] Rational dot(const double* row) const;
  [[nodiscard]] Rational dot(const ExactPoint& other) const;

  Vector base;
  Rational scale = 1;
  Index axis = 0;
  Rational offset;
};

/// The value of a piecewise-linear activation.
Rational exact_value(const Activation& activation, const Rational& z);
/// A multiple of 2^-bits that is within 2^-bits of a smooth activation's value.
Rational smooth_value(const Activation& activation, const Rational& z, int bits);

/// Encloses each output at `x`. Smooth units are evaluated to within 2^-bits; with none, every
/// radius is 0. Uses the thread budget.
std::vector<Enclosure> enclose_outputs(const Network& network, const ExactPoint& x, int bits = 128);

/// The same for f(x) - f(y), at less cost than two calls.
std::vector<Enclosure> enclose_change(const Network& network, const ExactPoint& x,
                                      const ExactPoint& y, int bits);

}  // namespace kinkbound::proof
