#include "certify/cell.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kinkbound {
namespace {

using proof::Split;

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

double kink_scale(const RidgeForm& form) {
  std::vector<double> distances;
  for (Index j = 0; j < form.size(); ++j) {
    const Ridge& ridge = form.ridges[j];
    const double length = form.rows.row(j).norm();
    if (ridge.smooth) {
      distances.push_back((1 + std::abs(ridge.bias.near)) / ridge.gain / length);
    }
    for (const Rounded& threshold : ridge.thresholds) {
      if (threshold.near != 0) {
        distances.push_back(std::abs(threshold.near) / length);
      }
    }
  }
  if (distances.empty()) {
    return 1;
  }
  const auto median = distances.begin() + std::ssize(distances) / 2;
  std::ranges::nth_element(distances, median);
  return std::ldexp(2.0, std::ilogb(std::clamp(*median, 0x1p-99, 0x1p99)));
}

Cell::Cell(const proof::Region& region, std::function<bool()> stop)
    : region_(region),
      stop_(std::move(stop)),
      ball_(region.form().domain.radius() > 0),
      inputs_(region.form().input_count()),
      size_((inputs_ + (ball_ ? 3 : 4)) / 4 * 4),
      margin_(ball_ ? kBallMargin : 1),
      center_(Vector::Zero(inputs_)),
      center_products_(region.form().size()),
      levels_(1),
      origin_(size_),
      constraint_(inputs_ + 1),
      face_normal_(size_) {
  const RidgeForm& form = region.form();
  if (form.domain.kind() == Domain::Kind::box) {
    center_ = (form.domain.upper() + form.domain.lower()) / 2;
    scale_ = form.domain.upper() - form.domain.lower();
  } else {
    center_ = ball_ ? form.domain.center() : center_;
    scale_ = Vector::Constant(inputs_, ball_ ? form.domain.radius() : kink_scale(form));
  }
  for (Index j = 0; j < form.size(); ++j) {
    center_products_[j] = form.rows.row(j).dot(center_);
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

Cell::Verdict Cell::rebuild() {
  depth_ = 0;
  drop_walls(0);
  for (Index number = region_.face_count(); number < region_.constraint_count(); ++number) {
    region_.constraint(number, constraint_.data());
    add_wall(number, constraint_.data());
  }
  levels_[0].walls = walls_.size();
  current().reset(origin_);
  return solve(current(), margin_, ball_);
}

Cell::Verdict Cell::push(const Split& split) {
  levels_.resize(std::max(levels_.size(), ++depth_ + 1));
  if (split.kind == Split::Kind::coordinate || split.kind == Split::Kind::chart) {
    current().reset(origin_);
  } else {
    current() = levels_[depth_ - 1].projection;
    region_.constraint(region_.constraint_count() - 1, constraint_.data());
    add_wall(region_.constraint_count() - 1, constraint_.data());
  }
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

Cell::Verdict Cell::probe(const Split& split, int side) {
  const RidgeForm& form = region_.form();
  const double sign = side == 0 ? -1 : 1;
  for (Index k = 0; k < inputs_; ++k) {
    constraint_[k] = sign * form.rows(split.index, k);
  }
  constraint_[inputs_] = -sign * form.ridges[split.index].thresholds[split.kink].near;
  add_wall(region_.constraint_count(), constraint_.data());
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
      region_.constraint(face_name(name), constraint_.data());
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
      region_.constraint(face_name(name), constraint_.data());
    }
    const Wall wall = name >= 0 ? walls_[name]
                                : to_wall(face_name(name), constraint_.data(), face_normal_.data());
    const double weight = factor * multiplier / wall.length;
    if (weight > 1e-100) {
      multipliers_.push_back({wall.constraint, weight});
    }
  }
}

int Cell::side_of(const Projection& projection, const Split& split) const {
  const RidgeForm& form = region_.form();
  const double* point = projection.point();
  const double threshold = form.ridges[split.index].thresholds[split.kink].near;
  double value = (center_products_[split.index] - threshold) * (ball_ ? 1 : point[inputs_]);
  if (form.sparse_rows) {
    for (const auto& [k, weight] : form.sparse_rows->row(split.index)) {
      value += weight * scale_[k] * point[k];
    }
  } else {
    for (Index k = 0; k < inputs_; ++k) {
      value += form.rows(split.index, k) * scale_[k] * point[k];
    }
  }
  return value > 0 ? 1 : 0;
}

int Cell::side_of_point(const Split& split) const {
  return side_of(levels_[depth_].projection, split);
}

int Cell::side_of_probe(const Split& split) const { return side_of(trial_, split); }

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
