#include "proof/rows/places.hpp"

#include <algorithm>

#include "model/exact.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

bool row_in_ball(const Domain& ball, const double* point) {
  const Index size = ball.center().size();
  const double* center = ball.center().data();
  double square = 0;
  for (Index k = 0; k < size; ++k) {
    square += (point[k] - center[k]) * (point[k] - center[k]);
  }
  const double ratio = square / (ball.radius() * ball.radius());
  if (std::abs(ratio - 1) > chain_error(size + 8)) {
    return ratio < 1;
  }
  return exact_dot(point, point, size) - 2 * exact_dot(point, center, size) +
             exact_dot(center, center, size) <=
         Rational(ball.radius()) * ball.radius();
}

bool row_in_box(const Domain& box, const double* point) {
  for (Index k = 0; k < box.lower().size(); ++k) {
    if (!(point[k] >= box.lower()[k] && point[k] <= box.upper()[k])) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::vector<bool> rows_inside(const Domain& domain, const Matrix& inputs) {
  std::vector<bool> inside(inputs.rows(), domain.kind() == Domain::Kind::all);
  for (Index row = 0; row < inputs.rows(); ++row) {
    if (domain.kind() == Domain::Kind::ball) {
      inside[row] = row_in_ball(domain, inputs.row(row).data());
    } else if (domain.kind() == Domain::Kind::box) {
      inside[row] = row_in_box(domain, inputs.row(row).data());
    }
  }
  return inside;
}

bool holds_sphere(const Domain& domain, double radius) {
  if (domain.kind() == Domain::Kind::box) {
    return largest_entry(domain.lower()) <= -radius && largest_entry(-domain.upper()) <= -radius;
  }
  if (domain.kind() == Domain::Kind::ball) {
    const Vector& center = domain.center();
    const Rational room = Rational(domain.radius()) - radius;
    return room >= 0 && exact_dot(center.data(), center.data(), center.size()) <= room * room;
  }
  return domain.kind() == Domain::Kind::all || radius == 1;
}

std::optional<double> distance_from_sphere(const Matrix& inputs) {
  double farthest = 0;
  for (Index row = 0; row < inputs.rows(); ++row) {
    farthest = larger(farthest, std::abs(inputs.row(row).norm() - 1));
  }
  return farthest <= 1e-3 && inputs.cols() >= 2
             ? std::optional(farthest + chain_error(inputs.cols()))
             : std::nullopt;
}

}  // namespace kinkbound::proof
