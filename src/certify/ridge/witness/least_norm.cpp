#include "certify/ridge/witness/least_norm.hpp"

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// Wide enough to survive planes that were rounded to float32.
constexpr double kRoom = 2e-6;

}  // namespace

LeastNorm::LeastNorm(const Matrix& planes, Vector sides)
    : planes_(&planes),
      sides_(std::move(sides)),
      apex_((planes.cols() + 3) / 4 * 4),
      normal_(apex_.size()) {
  apex_[planes.cols() - 1] = 1;
  projection_.reset(apex_);
}

Vector LeastNorm::point() const {
  const Index last = planes_->cols() - 1;
  return Eigen::Map<const Vector>(projection_.point(), last) / projection_.point()[last];
}

bool LeastNorm::reaches_unit_ball() {
  const Index size = planes_->cols();
  for (Index pass = 0; pass < 8 * size; ++pass) {
    // The last entry is 1 / (1 + |point|^2), and only falls as planes are added.
    const Eigen::Map<const Vector> projected(projection_.point(), size);
    if (!(projected[size - 1] > 0.5 + kRoom)) {
      return false;
    }
    clearances_ = sides_.cwiseProduct(times(*planes_, projected / projected[size - 1]));
    Index worst = 0;
    if (clearances_.minCoeff(&worst) > kRoom / 2) {
      return true;
    }
    Eigen::Map<Vector> normal(normal_.data(), size);
    normal = sides_[worst] * planes_->row(worst);
    normal[size - 1] -= kRoom;
    normal.normalize();
    if (!projection_.enforce(normal_.data(), 0, static_cast<std::int32_t>(worst))) {
      projection_.reset(apex_);
      return false;
    }
  }
  return false;
}

void LeastNorm::flip(Index plane) {
  sides_[plane] = -sides_[plane];
  projection_.release(static_cast<std::int32_t>(plane), apex_);
}

}  // namespace kinkbound::witness
