#include "certify/ridge/witness/feasible_set.hpp"

#include <algorithm>
#include <cmath>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

double norm_rounding(Index inputs) { return static_cast<double>(inputs + 8) * kEpsilon; }

}  // namespace

FeasibleSet::FeasibleSet(const Domain& domain, Index inputs)
    : domain_(domain), center_(Vector::Zero(inputs)), reach_(Vector::Ones(inputs)) {
  if (kind() == Domain::Kind::ball) {
    if (domain.center().size() == inputs) {
      center_ = domain.center();
    }
    const double shrunk = domain.radius() * (1 - 4 * norm_rounding(inputs));
    radius_ = std::max(shrunk - 2 * kEpsilon * length(center_), 0.0);
    reach_ *= radius_;
  } else if (kind() == Domain::Kind::box) {
    reach_ = (domain.upper() - domain.lower()) / 2;
    center_ = domain.lower() + reach_;
  }
}

Vector FeasibleSet::nearest(const Vector& point) const {
  if (sphere()) {
    return steepest(steepest(point));
  }
  if (kind() == Domain::Kind::box) {
    return point.cwiseMax(domain_.lower()).cwiseMin(domain_.upper());
  }
  if (kind() == Domain::Kind::ball && length(point - center_) > radius_) {
    return center_ + radius_ * steepest(point - center_);
  }
  return point;
}

bool FeasibleSet::contains(const Vector& point) const {
  if (!point.allFinite()) {
    return false;
  }
  if (sphere()) {
    return std::abs(length(point) - 1) <= norm_rounding(point.size());
  }
  if (kind() == Domain::Kind::ball) {
    return length(point - center_) <= domain_.radius() * (1 - norm_rounding(point.size()));
  }
  return nearest(point) == point;
}

Span FeasibleSet::span(const Vector& point, const Vector& direction) const {
  Span span;
  if (kind() == Domain::Kind::ball) {
    const double speed = length(direction);
    const Vector offset = (point - center_) / radius_;
    const double along = offset.dot(direction) / speed;
    const double half = std::sqrt(along * along + std::max(0.0, 1 - offset.squaredNorm()));
    span = {(-along - half) * radius_ / speed, (half - along) * radius_ / speed};
  } else if (kind() == Domain::Kind::box) {
    for (Index i = 0; i < point.size(); ++i) {
      if (direction[i] != 0) {
        const double middle = (center_[i] - point[i]) / direction[i];
        const double half = reach_[i] / std::abs(direction[i]);
        span = {std::max(span.low, middle - half), std::min(span.high, middle + half)};
      }
    }
  }
  return {std::min(0.0, span.low), std::max(0.0, span.high)};
}

Vector FeasibleSet::towards(const Vector& row) const {
  return reach_.cwiseProduct(steepest(row, kind() == Domain::Kind::box ? Norm::linf : Norm::l2));
}

Vector FeasibleSet::sample(Random& random) const {
  Vector normal(center_.size());
  random.fill_normal(normal);
  return nearest(center_ + reach_.cwiseProduct(steepest(normal)) * random.uniform());
}

Witness FeasibleSet::plain_pair() const {
  if (kind() == Domain::Kind::box) {
    return {domain_.lower(), domain_.upper()};
  }
  Witness pair{center_, center_};
  if (center_.size() == 0) {
    return pair;
  }
  // Doubles lie closest together on the smallest coordinate.
  Index finest = 0;
  center_.cwiseAbs().minCoeff(&finest);
  if (kind() == Domain::Kind::ball) {
    const double start = center_[finest];
    const double end = start - std::copysign(domain_.radius() / 2, start);
    const double moved = end != start ? end : std::nextafter(start, -start);
    pair.y[finest] = std::abs(moved - start) <= domain_.radius() ? moved : start;
  } else {
    pair.x[finest] = -1;
    pair.y[finest] = 1;
  }
  return pair;
}

}  // namespace kinkbound::witness
