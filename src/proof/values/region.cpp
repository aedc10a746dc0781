#include "proof/values/region.hpp"

#include <numeric>

#include "proof/arithmetic/ball_gap.hpp"
#include "proof/witness/value_point.hpp"

namespace kinkbound::proof {
namespace {

constexpr int kFillingSteps = 8;

double nearest_to_zero(const Interval& side) { return std::clamp(0.0, side.low, side.high); }

}  // namespace

ValueRegion::ValueRegion(const Domain& domain) : domain_(domain) {
  if (domain.kind() == Domain::Kind::box) {
    lower_ = domain.lower();
    upper_ = domain.upper();
    center_ = lower_ / 2 + upper_ / 2;
  } else {
    center_ = domain.center();
    upper_ = Vector::Constant(center_.size(), kUnproved);
    lower_ = -upper_;
    scale_ = Vector::Ones(center_.size());
    radius_ = domain.radius();
    norm_ = Norm::l2;
    hollow_ = domain.kind() == Domain::Kind::sphere;
    domain_ = Domain::ball(radius_, Vector::Zero(center_.size()));
  }
  for (Index k = 0; k < center_.size(); ++k) {
    box_.push_back(is_round() ? Interval{-radius_, radius_} : Interval{lower_[k], upper_[k]});
  }
}

ValueRegion::ValueRegion(const Neighbourhood& neighbourhood, const double* row, double radius)
    : center_(Eigen::Map<const Vector>(row, neighbourhood.scale.size())),
      scale_(neighbourhood.scale),
      radius_(radius),
      norm_(neighbourhood.norm) {
  const Domain& whole = neighbourhood.domain;
  const bool boxed = whole.kind() == Domain::Kind::box;
  lower_ = boxed ? whole.lower() : Vector::Constant(center_.size(), -kUnproved);
  upper_ = boxed ? whole.upper() : Vector::Constant(center_.size(), kUnproved);
  domain_ = is_round() ? Domain::ball(radius, Vector::Zero(center_.size()))
                       : neighbourhood.cover(row, radius);
  for (Index k = 0; k < center_.size(); ++k) {
    const auto reach = [&](double room) {
      return room > 0 && scale_[k] > 0 ? smaller(radius, above(above(room) / scale_[k])) : 0;
    };
    box_.push_back(is_round() ? Interval{-reach(row[k] - lower_[k]), reach(upper_[k] - row[k])}
                              : bounds_of_input(domain_, k));
  }
}

void ValueRegion::project(double* t) const {
  Eigen::Map<Vector> point(t, center_.size());
  const double length = norm_ == Norm::l1 ? point.lpNorm<1>() : point.norm();
  if (is_round() && (length > radius_ || (hollow_ && length > 0))) {
    point *= radius_ / length;
  } else if (hollow_) {
    point[0] = radius_;
  }
  for (Index k = 0; k < point.size(); ++k) {
    t[k] = std::clamp(t[k], box_[k].low, box_[k].high);
  }
}

Vector ValueRegion::input_at(const Vector& t) const {
  Vector point = t.allFinite() ? t : Vector::Zero(t.size());
  project(point.data());
  const Vector change = is_round() ? Vector(scale_.cwiseProduct(point)) : Vector(point - center_);
  Vector x = is_round() ? Vector(center_ + change) : point;
  // Rounding may have left it just outside.
  for (int power = -48; power <= 0; power += 4) {
    x = x.cwiseMax(lower_).cwiseMin(upper_);
    if (holds(x)) {
      break;
    }
    x = center_ + (1 - std::ldexp(1.0, power)) * change;
  }
  return x;
}

bool ValueRegion::holds(const Vector& x) const {
  if (x.size() != center_.size() || !x.allFinite() || (x.array() < lower_.array()).any() ||
      (x.array() > upper_.array()).any()) {
    return false;
  }
  if (radius_ == 0 || hollow_) {
    return !hollow_ || domain_point(x, Domain::sphere());
  }
  Vector shares(x.size());
  for (Index k = 0; k < x.size(); ++k) {
    shares[k] = x[k] == center_[k] ? 0 : above(above(std::abs(x[k] - center_[k])) / scale_[k]);
  }
  return length_above(shares, norm_) <= radius_;
}

// The point is slopes / price, cut down to the box, at the price that gives it the ball's radius.
double ValueRegion::fill_sphere(const double* slopes, std::span<const Interval> part,
                                double* t) const {
  const Index count = std::ssize(part);
  double price = Eigen::Map<const Vector>(slopes, count).norm() / radius_ + kUnderflow;
  for (int step = 1;; ++step) {
    const double inverse = 1 / price;
    double free = 0;
    double room = radius_ * radius_;
    for (Index k = 0; k < count; ++k) {
      const double wanted = slopes[k] * inverse;
      t[k] = std::clamp(wanted, part[k].low, part[k].high);
      free += t[k] == wanted ? wanted * wanted : 0;
      room -= t[k] == wanted ? 0 : t[k] * t[k];
    }
    const double factor = room > 0 ? std::sqrt(free / room) : 4;
    if (step == kFillingSteps || std::abs(factor - 1) < 1e-6) {
      return price;
    }
    price *= larger(factor, 0.01);
  }
}

// The steepest coordinates are filled first.
double ValueRegion::fill_diamond(const double* slopes, std::span<const Interval> part,
                                 double* t) const {
  std::vector<Index> order(part.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](Index k) { return std::fmax(std::abs(slopes[k]), 0); });
  double room = radius_;
  for (const Index k : order) {
    t[k] = nearest_to_zero(part[k]);
    room -= std::abs(t[k]);
  }
  for (const Index k : order) {
    const double way = (slopes[k] > 0 ? part[k].high : part[k].low) - t[k];
    t[k] += std::copysign(std::clamp(room, 0.0, std::abs(way)), way);
    if (room -= std::abs(way); room <= 0) {
      return std::abs(slopes[k]);
    }
  }
  return 0;
}

double ValueRegion::steepest_point(const double* slopes, std::span<const Interval> part,
                                   double* t) const {
  if (is_round()) {
    return norm_ == Norm::l2 ? fill_sphere(slopes, part, t) : fill_diamond(slopes, part, t);
  }
  for (size_t k = 0; k < part.size(); ++k) {
    t[k] = slopes[k] > 0 ? part[k].high : part[k].low;
  }
  return 0;
}

// Any part of the slopes may be charged to the ball, by Hoelder's inequality, and the rest to the
// box.
double ValueRegion::largest_gain(const Vector& slopes, std::span<const Interval> part) const {
  Vector on_ball(slopes.size());
  const double price = steepest_point(slopes.data(), part, on_ball.data());
  if (norm_ == Norm::l2) {
    on_ball *= price;
  } else {
    on_ball = slopes.cwiseMax(-price).cwiseMin(price);
  }
  double gain = radius_ * length_above(on_ball, norm_ == Norm::l2 ? Norm::l2 : Norm::linf);
  double size = gain;
  for (Index k = 0; k < slopes.size(); ++k) {
    const double rest = slopes[k] - on_ball[k];
    const double term = rest * (rest > 0 ? part[k].high : part[k].low);
    gain += term;
    size += std::abs(term);
  }
  return above(gain + (chain_error(slopes.size() + 4) * size + kUnderflow));
}

bool ValueRegion::misses(std::span<const Interval> part) const {
  double farthest = kUnderflow;
  for (const Interval& side : part) {
    farthest += magnitude(side) * magnitude(side);
  }
  return box_misses_ball(domain_, std::ssize(part), [&](Index k) { return part[k]; }) ||
         (hollow_ && farthest * (1 + chain_error(std::ssize(part) + 4)) < radius_ * radius_);
}

ValueBox::ValueBox(const Domain& whole, std::span<const Interval> box)
    : InputRegion(whole, std::ssize(box)) {
  for (std::int32_t k = 0; k < std::ssize(box); ++k) {
    enter_box({.value = box[k].low, .index = k, .kind = Split::Kind::coordinate}, 1);
    enter_box({.value = box[k].high, .index = k, .kind = Split::Kind::coordinate}, 0);
  }
}

}  // namespace kinkbound::proof
