#include "certify/cell.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kinkbound {
namespace {

constexpr double kBallMargin = 1e-10;
/// How far past the ball a point must be for rounded multipliers to show it.
constexpr double kClearlyOutside = 1 + 1e-5;
constexpr double kTouching = 1 - 1e-8;
constexpr int kStepsPerPoll = 64;
constexpr std::int32_t kNoWall = std::numeric_limits<std::int32_t>::min();

/// A wall is named by its position. A face of the box is named by this map of its number, which is
/// its own inverse.
constexpr std::int32_t face_name(Index number) { return static_cast<std::int32_t>(-1 - number); }

}  // namespace

Cell::Cell(const proof::InputRegion& region, double scale, std::function<bool()> stop)
    : region_(region),
      stop_(std::move(stop)),
      ball_(region.domain().radius() > 0),
      inputs_(region.input_count()),
      size_((inputs_ + (ball_ ? 3 : 4)) / 4 * 4),
      margin_(ball_ ? kBallMargin : 1),
      center_(Vector::Zero(inputs_)),
      levels_(1),
      origin_(size_),
      constraint_(inputs_ + 1),
      face_normal_(size_) {
  const Domain& domain = region.domain();
  if (domain.kind() == Domain::Kind::box) {
    center_ = (domain.upper() + domain.lower()) / 2;
    scale_ = domain.upper() - domain.lower();
  } else {
    center_ = ball_ ? domain.center() : center_;
    scale_ = Vector::Constant(inputs_, ball_ ? domain.radius() : scale);
  }
}

Cell::Wall Cell::to_wall(Index constraint, const double* g, double* normal) const {
  double offset = g[inputs_];
  double square = 0;
  for (Index k = 0; k < inputs_; ++k) {
    offset += g[k] * center_[k];
    normal[k] = g[k] * scale_[k];
    square += normal[k] * normal[k];
  }
  if (!ball_) {
    normal[inputs_] = offset;
    square += offset * offset;
  }
  const double length = std::sqrt(square) + 1e-300;
  const double inverse = 1 / length;
  for (Index k = 0; k < size_; ++k) {
    normal[k] *= inverse;
  }
  return {static_cast<std::int32_t>(constraint), ball_ ? offset * inverse : 0, length};
}

void Cell::add_wall(Index constraint, const double* g) {
  normals_.resize(normals_.size() + size_);
  walls_.push_back(to_wall(constraint, g, &normals_[normals_.size() - size_]));
}

void Cell::drop_walls(size_t kept) {
  walls_.resize(kept);
  normals_.resize(kept * size_);
}

void Cell::clear() {
  depth_ = 0;
  drop_walls(0);
}

Cell::Verdict Cell::solve_afresh() {
  levels_[depth_].walls = walls_.size();
  current().reset(origin_);
  return solve(current(), margin_, ball_);
}

Cell::Verdict Cell::push_box() {
  levels_.resize(std::max(levels_.size(), ++depth_ + 1));
  return solve_afresh();
}

Cell::Verdict Cell::push_wall(Index constraint, const double* g) {
  levels_.resize(std::max(levels_.size(), ++depth_ + 1));
  current() = levels_[depth_ - 1].projection;
  add_wall(constraint, g);
  levels_[depth_].walls = walls_.size();
  return solve(current(), margin_, ball_);
}

void Cell::pop() { drop_walls(levels_[--depth_].walls); }

void Cell::ignore_last() {
  const size_t kept = depth_ == 0 ? 0 : levels_[depth_ - 1].walls;
  if (depth_ > 0 && kept < walls_.size()) {
    current() = levels_[depth_ - 1].projection;
  } else {
    current().reset(origin_);
  }
  drop_walls(kept);
  levels_[depth_].walls = kept;
}

Cell::Verdict Cell::probe_wall(Index constraint, const double* g) {
  add_wall(constraint, g);
  trial_ = current();
  const Verdict verdict = solve(trial_, margin_, ball_);
  drop_walls(walls_.size() - 1);
  return verdict;
}

std::pair<std::int32_t, double> Cell::most_violated(const double* point, double margin) const {
  std::pair worst(kNoWall, ball_ ? -kBallMargin / 8 : -margin / 8);
  const auto consider = [&](std::int32_t name, double slack) {
    if (slack < worst.second) {
      worst = {name, slack};
    }
  };
  for (size_t i = 0; i < walls_.size(); ++i) {
    consider(static_cast<std::int32_t>(i),
             padded_dot(&normals_[i * size_], point, size_) + walls_[i].offset - margin);
  }
  if (!region_.boxed()) {
    consider(face_name(2 * inputs_), (ball_ ? 1 : point[inputs_]) - margin);
    return worst;
  }
  const std::pair face = most_violated_face(point, margin);
  consider(face.first, face.second);
  return worst;
}

// The faces have two entries each, so they are tested without being written out.
std::pair<std::int32_t, double> Cell::most_violated_face(const double* point, double margin) const {
  std::pair worst(kNoWall, std::numeric_limits<double>::infinity());
  const double w = ball_ ? 1 : point[inputs_];
  const std::vector<proof::Interval>& box = region_.box();
  const auto coordinate = [&](Index k) {
    return k == inputs_ ? w : center_[k] * w + scale_[k] * point[k];
  };
  const Index pivot = region_.pivot();
  const double unit = coordinate(pivot) / box[pivot].low;
  const double unit_step = (pivot == inputs_ ? 1 : scale_[pivot]) / box[pivot].low;
  for (Index number = 0; number < region_.face_count(); ++number) {
    const Index k = number / 2;
    const auto [face, sign] =
        number % 2 == 0 ? std::pair(box[k].low, 1.0) : std::pair(box[k].high, -1.0);
    if (k == pivot || (ball_ && std::abs(face - center_[k]) >= scale_[k])) {
      continue;
    }
    const auto [step, middle] =
        k == inputs_ ? std::pair(1.0, 0.0) : std::pair(scale_[k], center_[k]);
    const double across = ball_ ? 0 : face * unit_step - middle;
    const double slack =
        sign * (coordinate(k) - face * unit) / std::sqrt(step * step + across * across) - margin;
    if (slack < worst.second) {
      worst = {face_name(number), slack};
    }
  }
  return worst;
}

Cell::Verdict Cell::solve(Projection& projection, double margin, bool within_ball) {
  const Index most_steps = 8 * (std::ssize(walls_) + size_) + 32;
  for (Index step = 1; step < most_steps && (step % kStepsPerPoll != 0 || !stop_()); ++step) {
    const double square =
        within_ball ? padded_dot(projection.point(), projection.point(), size_) : 0;
    const std::int32_t name =
        square > kClearlyOutside ? kNoWall : most_violated(projection.point(), margin).first;
    bool consistent = square < kTouching;
    if (name >= 0) {
      consistent = projection.enforce(&normals_[name * size_], margin - walls_[name].offset, name);
    } else if (name != kNoWall) {
      region_.face(face_name(name), constraint_.data());
      const Wall face = to_wall(face_name(name), constraint_.data(), face_normal_.data());
      consistent = projection.enforce(face_normal_.data(), margin - face.offset, name);
    } else if (consistent) {
      return Verdict::inhabited;
    }
    if (!consistent) {
      record_multipliers(projection, 1);
      return Verdict::empty;
    }
  }
  return Verdict::undecided;
}

void Cell::record_multipliers(const Projection& projection, double factor) {
  multipliers_.clear();
  for (const auto& [name, multiplier] : projection.active()) {
    if (name < 0) {
      region_.face(face_name(name), constraint_.data());
    }
    const Wall wall = name >= 0 ? walls_[name]
                                : to_wall(face_name(name), constraint_.data(), face_normal_.data());
    const double weight = factor * multiplier / wall.length;
    if (weight > 1e-100) {
      multipliers_.push_back({wall.constraint, weight});
    }
  }
}

bool Cell::is_far(const Projection& projection) const {
  constexpr double kFarSquare = 1e11;
  return padded_dot(projection.point(), projection.point(), size_) > kFarSquare;
}

Vector Cell::to_input(const Projection& projection) const {
  const Eigen::Map<const Vector> point(projection.point(), inputs_);
  return center_ + scale_.cwiseProduct(point) / (ball_ ? 1 : projection.point()[inputs_]);
}

std::optional<Vector> Cell::inner_point() {
  for (double margin = ball_ ? 0.125 : 1; margin >= margin_; margin /= 8) {
    trial_.reset(origin_);
    if (solve(trial_, margin, ball_) == Verdict::inhabited) {
      Vector point = to_input(trial_);
      return point.allFinite() ? std::optional(std::move(point)) : std::nullopt;
    }
  }
  return std::nullopt;
}

// The projection of s * direction on the cell grows longer with s. Where it reaches the sphere, or
// in the limit if it never does, it is the farthest point.
std::optional<Vector> Cell::farthest(const Vector& direction) {
  constexpr int kBisections = 18;
  const double length = direction.norm();
  std::vector<double> start(size_);
  double low = 1e-4;
  double high = 1e7;
  double distance = high;
  for (int step = 0; step < kBisections && length > 0; ++step) {
    Eigen::Map<Vector>(start.data(), inputs_) = direction * (distance / length);
    trial_.reset(start);
    if (solve(trial_, 0, false) != Verdict::inhabited) {
      break;
    }
    record_multipliers(trial_, length / distance);
    (padded_dot(trial_.point(), trial_.point(), size_) > 1 ? high : low) = distance;
    distance = std::sqrt(low * high);
    if (low == high || step + 1 == kBisections) {
      return to_input(trial_);
    }
  }
  multipliers_.clear();
  return std::nullopt;
}

}  // namespace kinkbound
