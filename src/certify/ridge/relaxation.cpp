#include "certify/ridge/relaxation.hpp"

#include <algorithm>

#include "base/narrow.hpp"
#include "certify/ridge/relaxation_kernels.hpp"

namespace kinkbound {
namespace {

constexpr float kRelativeFloor = 1e-11F;
constexpr float kAbsoluteFloor = 1e-26F;
// A smaller fall is rounding, and no reason to give up the momentum.
constexpr double kValueNoise = 4e-7;
constexpr float kNewColumnSize = 0.1F;
// A warm start of lower rank than the solution is a saddle; this much noise leaves it quickly.
constexpr float kStartNoise = 0.02F;

FloatMatrix with_random_columns(const FloatMatrix& old, Index rows, Index rank, Random& random) {
  FloatMatrix wide(rows, rank);
  random.fill_normal(wide);
  if (old.size() > 0) {
    wide *= kNewColumnSize * old.norm() / wide.norm();
    wide.leftCols(old.cols()) = old;
  }
  return wide;
}

void add_start_noise(FloatMatrix& point) {
  const float size = kStartNoise * point.norm() / std::sqrt(static_cast<float>(point.size()));
  float* values = point.data();
  for (std::uint32_t k = 0; k < point.size(); ++k) {
    const std::uint32_t hash = (k + 1) * (k + 7) * 0x9e3779b9U;
    values[k] += size * static_cast<float>(static_cast<std::int32_t>(hash)) * 0x1p-30F;
  }
}

}  // namespace

LowRank widened(const LowRank& point, const proof::Factors& factors, Index rank, Random& random) {
  return {with_random_columns(point.q, factors.a_size(), rank, random),
          with_random_columns(point.p, factors.b_size(), rank, random)};
}

void Relaxation::Side::resize(Index ridges, Index size, Index rank) {
  rows.resize(sparse ? 0 : ridges, size);
  sparse_rows.reset(size);
  image.resize(ridges, rank);
  squares.resize(ridges);
  floors.resize(ridges);
  if (previous_image.rows() != ridges || previous_point.rows() != size ||
      previous_point.cols() != rank) {
    previous_image.setZero(ridges, rank);
    previous_point.setZero(size, rank);
  }
}

void Relaxation::Side::take(Index i, const Matrix& factor, const SparseRows<double>* sparse_factor,
                            Index j) {
  const float square = sparse_factor != nullptr
                           ? copy_as_float(sparse_rows, sparse_factor->row(j))
                           : copy_as_float(&rows(i, 0), &factor(j, 0), factor.cols());
  floors[i] = kRelativeFloor * square + kAbsoluteFloor;
}

void Relaxation::Side::pad(Index count) {
  for (Index i = count; i < padded(count); ++i) {
    floors[i] = 1;
    if (sparse) {
      sparse_rows.end_row();
    } else {
      rows.row(i).setZero();
    }
  }
}

void Relaxation::Side::extrapolate(Index ridges, float momentum) {
  extrapolate_values(point.data(), previous_point.data(), point.size(), momentum);
  extrapolate_values(image.data(), previous_image.data(), ridges * image.cols(), momentum);
  if (momentum > 0) {
    row_squares(image, ridges, floors.data(), squares.data());
  }
}

void Relaxation::gather(const proof::Factors& factors, const proof::Region& region) {
  has_fixed_ = factors.skip.size() > 0;
  if (has_fixed_) {
    fixed_ = factors.skip.cast<float>();
  } else {
    fixed_.setZero(factors.b_size(), factors.a_size());
  }
  free_.clear();
  for (Index j = 0; j < factors.a->rows(); ++j) {
    const proof::RidgeState& ridge = region.ridges()[j];
    if (ridge.free()) {
      const Index i = std::ssize(free_);
      free_.push_back(j);
      a_.take(i, *factors.a, factors.sparse_a, j);
      b_.take(i, *factors.b, nullptr, j);
      middles_[i] = static_cast<float>(ridge.middle());
      half_ranges_[i] = static_cast<float>(ridge.half_range());
    } else if (ridge.slope.low != 0) {
      has_fixed_ = true;
      const double* output = &(*factors.b)(j, 0);
      if (a_.sparse) {
        add_outer_product(fixed_, ridge.slope.low, output, factors.sparse_a->row(j));
      } else {
        add_outer_product(fixed_, ridge.slope.low, output, &(*factors.a)(j, 0));
      }
    }
  }
  const Index count = std::ssize(free_);
  padded_count_ = padded(count);
  const Index spare = padded_count_ - count;
  a_.pad(count);
  b_.pad(count);
  middles_.segment(count, spare).setZero();
  half_ranges_.segment(count, spare).setZero();
}

void Relaxation::start(const proof::Factors& factors, const proof::Region& region,
                       const LowRank& point) {
  const Index ridges = padded(factors.a->rows());
  const Index rank = point.q.cols();
  a_.sparse = factors.sparse_a != nullptr;
  a_.resize(ridges, factors.a_size(), rank);
  b_.resize(ridges, factors.b_size(), rank);
  middles_.resize(ridges);
  half_ranges_.resize(ridges);
  mixed_.resize(ridges, rank);
  a_gradient_.resize(factors.a_size(), rank);
  b_gradient_.resize(factors.b_size(), rank);
  summed_ = factors.summed;
  gather(factors, region);
  a_.point = point.q;
  b_.point = point.p;
  add_start_noise(a_.point);
  for (Side* side : {&a_, &b_}) {
    normalise(*side);
    refresh(*side);
  }
  value_ = 0;
  steps_since_restart_ = 0;
}

float Relaxation::normalise(Side& side) const {
  if (!summed_) {
    return normalise_values(side.point.data(), side.point.size());
  }
  float sum = 0;
  for (Index k = 0; k < side.point.rows(); ++k) {
    sum += normalise_values(&side.point(k, 0), side.point.cols());
  }
  return sum;
}

void Relaxation::refresh(Side& side) const {
  if (side.sparse) {
    sparse_multiply(side.image, side.sparse_rows, side.point);
  } else {
    narrow_multiply(side.image.topRows(padded_count_), side.rows.topRows(padded_count_),
                    side.point);
  }
  row_squares(side.image, padded_count_, side.floors.data(), side.squares.data());
}

void Relaxation::ascend(Side& side, const Side& other, View<const float> fixed,
                        FloatMatrix& gradient) {
  mix_images({middles_.data(), half_ranges_.data(), side.image.data(), side.squares.data(),
              other.image.data(), other.squares.data()},
             padded_count_, mixed_);
  const Index count = std::ssize(free_);
  if (side.sparse) {
    sparse_multiply_transposed(gradient, side.sparse_rows, mixed_);
  } else {
    narrow_multiply(gradient, transposed(side.rows.topRows(count)), mixed_.topRows(count));
  }
  if (has_fixed_) {
    narrow_multiply(gradient, fixed, other.point, true);
  }
}

double Relaxation::step() {
  const auto age = static_cast<float>(steps_since_restart_++);
  const float momentum = age / (age + 3);
  a_.extrapolate(padded_count_, momentum);
  b_.extrapolate(padded_count_, momentum);

  ascend(a_, b_, transposed(fixed_), a_gradient_);
  a_.point.swap(a_gradient_);
  normalise(a_);
  refresh(a_);

  // The objective is convex and homogeneous in P, so its gradient's norm is a value that it
  // reaches.
  ascend(b_, a_, fixed_, b_gradient_);
  b_.point.swap(b_gradient_);
  const double value = normalise(b_);
  refresh(b_);

  if (value < value_ * (1 - kValueNoise)) {
    steps_since_restart_ = 0;
  }
  value_ = value;
  return value;
}

void Relaxation::save(LowRank& point) const {
  point.q = a_.point;
  point.p = b_.point;
}

void Relaxation::propose(proof::Claim& claim) {
  constexpr float kLeastWeight = 1e-30F;
  constexpr float kLeastDiagonalShare = 1e-7F;
  claim.reset(proof::Claim::Kind::relaxation);
  claim.weights.resize(free_.size());
  for (Index i = 0; i < std::ssize(free_); ++i) {
    claim.weights[i] =
        std::max(half_ranges_[i] * std::sqrt(b_.squares[i] / a_.squares[i]), kLeastWeight);
  }
  if (summed_) {
    ascend(a_, b_, transposed(fixed_), a_gradient_);
    const auto value = static_cast<float>(value_);
    const float floor = kLeastDiagonalShare * value / static_cast<float>(a_gradient_.rows());
    for (Index k = 0; k < a_gradient_.rows(); ++k) {
      claim.diagonal.push_back(a_gradient_.row(k).norm() + floor + kLeastWeight);
    }
    claim.diagonal.push_back(value + kLeastWeight);
  }
}

float Relaxation::score(Index i) const {
  return half_ranges_[i] * std::sqrt(a_.squares[i]) * std::sqrt(b_.squares[i]);
}

float Relaxation::preferred_side(Index i) const {
  return a_.image.row(i).dot(b_.image.row(i)) / std::sqrt(a_.squares[i]) / std::sqrt(b_.squares[i]);
}

}  // namespace kinkbound
