#include "certify/ridge/witness/least_norm.hpp"

#include <algorithm>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// Wide enough to survive planes that were rounded to float32.
constexpr double kRoom = 2e-6;

}  // namespace

// The weights w >= 0 minimise the length of the residual columns' w + (0, 1).
LeastNorm::LeastNorm(const Matrix& planes, Vector sides)
    : planes_(&planes),
      sides_(std::move(sides)),
      columns_(Matrix::Zero(planes.cols(), planes.cols())),
      inverse_(columns_),
      weights_(Vector::Zero(planes.cols())),
      residual_(Vector::Unit(planes.cols(), planes.cols() - 1)) {}

Vector LeastNorm::point() const {
  const Index last = residual_.size() - 1;
  return residual_.head(last) / residual_[last];
}

bool LeastNorm::reaches_unit_ball() {
  const Index last = residual_.size() - 1;
  for (Index pass = 0; pass < 8 * residual_.size(); ++pass) {
    // The last entry is 1 / (1 + |point|^2), and only falls as planes are added.
    if (!(residual_[last] > 0.5 + kRoom)) {
      return false;
    }
    clearances_ = sides_.cwiseProduct(times(*planes_, residual_ / residual_[last]));
    Index worst = 0;
    if (clearances_.minCoeff(&worst) > kRoom / 2) {
      return true;
    }
    if (!add(worst)) {
      return false;
    }
    settle();
  }
  return false;
}

void LeastNorm::flip(Index plane) {
  sides_[plane] = -sides_[plane];
  if (const auto found = std::ranges::find(support_, plane); found != support_.end()) {
    drop(found - support_.begin());
    settle();
  }
}

bool LeastNorm::add(Index plane) {
  const Index k = std::ssize(support_);
  Vector column = sides_[plane] * planes_->row(plane);
  column[column.size() - 1] -= kRoom;
  const Vector overlaps = times(columns_, column);
  Vector border = times(inverse_, overlaps);
  const double pivot = column.squaredNorm() - border.dot(overlaps);
  if (k == column.size() || !(pivot > 1e-10)) {
    return false;
  }
  border[k] = -1;
  for (Index i = 0; i <= k; ++i) {
    inverse_.row(i).head(k + 1) += border[i] / pivot * border.head(k + 1).transpose();
  }
  columns_.row(k) = column;
  support_.push_back(plane);
  return true;
}

void LeastNorm::drop(Index k) {
  const Index last = std::ssize(support_) - 1;
  inverse_.row(k).swap(inverse_.row(last));
  inverse_.col(k).swap(inverse_.col(last));
  for (Index i = 0; i < last; ++i) {
    inverse_.row(i).head(last) -=
        inverse_(last, i) / inverse_(last, last) * inverse_.row(last).head(last);
  }
  columns_.row(k) = columns_.row(last);
  weights_[k] = weights_[last];
  support_[k] = support_[last];
  inverse_.row(last).setZero();
  inverse_.col(last).setZero();
  columns_.row(last).setZero();
  weights_[last] = 0;
  support_.pop_back();
}

// Moves to the best weights on the support, and drops the planes whose weights reach 0 on the way.
void LeastNorm::settle() {
  const Index last = residual_.size() - 1;
  for (Index blocked = 0; blocked >= 0;) {
    const Vector target = times(inverse_, -columns_.col(last));
    double share = 1;
    blocked = -1;
    for (Index k = 0; k < std::ssize(support_); ++k) {
      if (target[k] < 0 && weights_[k] <= share * (weights_[k] - target[k])) {
        share = weights_[k] / (weights_[k] - target[k]);
        blocked = k;
      }
    }
    weights_ += share * (target - weights_);
    if (blocked >= 0) {
      drop(blocked);
    }
  }
  residual_ = combine(columns_, weights_);
  residual_[last] += 1;
}

}  // namespace kinkbound::witness
