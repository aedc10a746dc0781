#pragma once

#include <limits>

#include "base/random.hpp"
#include "kinkbound/bracket.hpp"
#include "kinkbound/domain.hpp"

namespace kinkbound::witness {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kEndless = std::numeric_limits<double>::infinity();

/// A range of steps along a line.
struct Span {
  double low = -kEndless;
  double high = kEndless;
};

/// The domain, shrunk a little so that rounding never takes a point out of it.
class FeasibleSet {
 public:
  FeasibleSet(const Domain& domain, Index inputs);

  [[nodiscard]] Domain::Kind kind() const { return domain_.kind(); }
  [[nodiscard]] bool bounded() const { return kind() != Domain::Kind::all; }
  [[nodiscard]] bool sphere() const { return kind() == Domain::Kind::sphere; }
  [[nodiscard]] const Vector& center() const { return center_; }
  /// How far each coordinate reaches from the centre; 1 on R^d.
  [[nodiscard]] const Vector& reach() const { return reach_; }

  [[nodiscard]] Vector nearest(const Vector& point) const;
  /// Exact for a box; errs towards false for a ball; to rounding for the sphere.
  [[nodiscard]] bool contains(const Vector& point) const;
  /// The steps t for which point + t direction stays inside. Endless on R^d and the sphere.
  [[nodiscard]] Span span(const Vector& point, const Vector& direction) const;
  /// The step from the centre to where <row, x> is greatest; a unit step on R^d.
  [[nodiscard]] Vector towards(const Vector& row) const;
  [[nodiscard]] Vector sample(Random& random) const;
  /// Any two points, distinct if the domain holds two.
  [[nodiscard]] Witness plain_pair() const;

 private:
  const Domain& domain_;
  Vector center_;
  Vector reach_;
  double radius_ = 1;
};

}  // namespace kinkbound::witness
