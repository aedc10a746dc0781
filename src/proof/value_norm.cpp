#include "proof/value_norm.hpp"

#include <algorithm>

#include "base/blas.hpp"
#include "proof/rounding.hpp"
#include "proof/spectral_norm.hpp"

namespace kinkbound::proof {

double spectral_above(const Matrix& matrix) {
  const double frobenius = norm_above(matrix.data(), matrix.size()) * (1 + chain_error(4));
  if (smaller(matrix.rows(), matrix.cols()) <= 1 || !(frobenius < 1e70)) {
    return std::fmin(frobenius, kUnproved);
  }
  return std::fmin(above(SpectralNorm(matrix, 1).tight_bound() + chain_error(4) * frobenius),
                   frobenius);
}

void EllipsoidSum::add_row(const double* row, double factor) {
  for (Index k = 0; k < size_; ++k) {
    entries_.push_back(factor * row[k]);
  }
}

void EllipsoidSum::close_block() {
  if (rows() > starts_.back()) {
    starts_.push_back(rows());
  }
}

std::vector<double> EllipsoidSum::block_norms(const double* first, Index columns) const {
  std::vector<double> norms;
  for (size_t i = 0; i + 1 < starts_.size(); ++i) {
    norms.push_back(
        norm_above(first + starts_[i] * columns, (starts_[i + 1] - starts_[i]) * columns));
  }
  return norms;
}

Matrix EllipsoidSum::weighted(const std::vector<double>& weights) const {
  Matrix matrix(rows(), size_);
  for (size_t i = 0; i < weights.size(); ++i) {
    const double root = std::sqrt(weights[i]);
    for (Index k = starts_[i] * size_; k < starts_[i + 1] * size_; ++k) {
      matrix.data()[k] = entries_[k] / root;
    }
  }
  return matrix;
}

// For any t > 0, the sum is the stack of G_i / sqrt(t_i), transposed, times the stack of
// sqrt(t_i) e_i.
double EllipsoidSum::by_weights(const std::vector<double>& weights) const {
  return spectral_above(weighted(weights)) *
         std::sqrt(sum_above(weights.data(), std::ssize(weights)));
}

double EllipsoidSum::by_one_ellipsoid(int rounds) const {
  constexpr Index kLargestTuned = 64;
  constexpr double kDamping = 0.01;
  const std::vector<double> plain = block_norms(entries_.data(), size_);
  const double untuned = by_weights(plain);
  if (size_ > kLargestTuned) {
    return untuned;
  }
  // The best weights are the blocks' sizes as seen from the directions where the sum is longest.
  std::vector<double> weights = plain;
  Matrix directions = Matrix::Identity(size_, size_);
  for (int round = 0; round < rounds; ++round) {
    const Matrix stack = weighted(weights);
    directions = product(transposed(stack), product(stack, directions));
    directions /= norm_above(directions.data(), directions.size());
    const Matrix seen = product({entries_.data(), rows(), size_, size_}, directions);
    weights = block_norms(seen.data(), size_);
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] += kDamping * plain[i];
    }
  }
  return std::fmin(untuned, by_weights(weights));
}

double EllipsoidSum::largest(Norm norm, int rounds) const {
  std::vector<double> reach(size_);
  for (size_t i = 0; i + 1 < starts_.size(); ++i) {
    for (Index k = 0; k < size_; ++k) {
      double square = kUnderflow;
      for (Index row = starts_[i]; row < starts_[i + 1]; ++row) {
        square += entries_[row * size_ + k] * entries_[row * size_ + k];
      }
      reach[k] += std::sqrt(square);
    }
  }
  if (!(sum_above(reach.data(), size_) < kUnproved)) {
    return kUnproved;
  }
  double bound = largest_entry(Eigen::Map<const Vector>(reach.data(), size_));
  if (norm != Norm::linf && size_ > 1) {
    const double stretch = norm == Norm::l1 ? std::sqrt(static_cast<double>(size_)) : 1;
    bound = std::fmin((norm == Norm::l1 ? sum_above : norm_above)(reach.data(), size_),
                      stretch * by_one_ellipsoid(rounds));
  }
  return bound * (1 + chain_error(2 * rows() + 16));
}

}  // namespace kinkbound::proof
