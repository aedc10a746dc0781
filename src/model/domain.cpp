#include "kinkbound/domain.hpp"

#include <cmath>

#include "base/require.hpp"

namespace kinkbound {
namespace {

// Squares and products of coordinates then stay far inside the range of float64.
constexpr double kLargestCoordinate = 1e50;
constexpr double kSmallestRadius = 1e-50;
constexpr Index kMostSidesShown = 12;

bool in_coordinate_range(const Vector& values) {
  return (values.array().abs() <= kLargestCoordinate).all();
}

}  // namespace

Domain Domain::ball(double radius, Vector center) {
  require(radius >= kSmallestRadius && radius <= kLargestCoordinate,
          "the ball's radius is {}, but must be positive, from 1e-50 to 1e50", radius);
  require(in_coordinate_range(center),
          "the ball's center must be finite, and at most 1e50 in size");
  Domain domain;
  domain.kind_ = Kind::ball;
  domain.radius_ = radius;
  domain.center_ = std::move(center);
  return domain;
}

Domain Domain::box(double lower, double upper) {
  Domain domain = box(Vector::Constant(1, lower), Vector::Constant(1, upper));
  domain.uniform_ = true;
  return domain;
}

Domain Domain::box(Vector lower, Vector upper) {
  require(lower.size() == upper.size() && lower.size() > 0,
          "the box has {} lower bounds and {} upper bounds", lower.size(), upper.size());
  require(in_coordinate_range(lower) && in_coordinate_range(upper),
          "the box's bounds must be finite, and at most 1e50 in size");
  for (Index k = 0; k < lower.size(); ++k) {
    require(lower[k] <= upper[k], "the box is empty: input {} has lower bound {} above upper {}", k,
            lower[k], upper[k]);
  }
  require(lower != upper, "the box is a single point: at least one input must be free to vary");
  Domain domain;
  domain.kind_ = Kind::box;
  domain.lower_ = std::move(lower);
  domain.upper_ = std::move(upper);
  return domain;
}

Domain Domain::sphere() {
  Domain domain = ball(1);
  domain.kind_ = Kind::sphere;
  return domain;
}

Domain Domain::in_dimension(Index inputs) const {
  if (kind_ == Kind::all) {
    return *this;
  }
  if (kind_ == Kind::box) {
    require(uniform_ || lower_.size() == inputs, "the box bounds {} inputs, but the network has {}",
            lower_.size(), inputs);
    return uniform_ ? box(Vector::Constant(inputs, lower_[0]), Vector::Constant(inputs, upper_[0]))
                    : *this;
  }
  require(kind_ != Kind::sphere || inputs >= 2, "the sphere needs at least 2 inputs");
  require(center_.size() == 0 || center_.size() == inputs,
          "the ball's center has {} coordinates, but the network has {} inputs", center_.size(),
          inputs);
  Domain domain = *this;
  if (center_.size() == 0) {
    domain.center_ = Vector::Zero(inputs);
  }
  return domain;
}

std::string Domain::describe(Index inputs) const {
  if (kind_ == Kind::all) {
    return fmt::format("R^{}", inputs);
  }
  if (kind_ == Kind::sphere) {
    return fmt::format("the unit sphere of R^{}", inputs);
  }
  if (kind_ == Kind::ball) {
    return fmt::format("the ball of radius {}{}", radius_,
                       center_.isZero(0) ? "" : " around the given center");
  }
  if (lower_.isConstant(lower_[0], 0) && upper_.isConstant(upper_[0], 0)) {
    return fmt::format("the box [{}, {}]^{}", lower_[0], upper_[0], inputs);
  }
  if (inputs <= kMostSidesShown) {
    std::string text = "the box";
    for (Index k = 0; k < lower_.size(); ++k) {
      text += fmt::format(" {}[{}, {}]", k == 0 ? "" : "x ", lower_[k], upper_[k]);
    }
    return text;
  }
  return fmt::format("a box with {} of {} inputs free", (lower_.array() < upper_.array()).count(),
                     inputs);
}

}  // namespace kinkbound
