#include "proof/arithmetic/spectral_norm.hpp"

#include "base/spectral_estimate.hpp"
#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

SpectralNorm::SpectralNorm(View<const double> matrix, double safety_factor)
    : safety_factor_(safety_factor) {
  const View<const double> wide = matrix.rows <= matrix.cols ? matrix : matrix.t();
  gram_ = Matrix::Zero(wide.rows, wide.rows);
  add_gram(gram_, wide);
  error_ = chain_error(wide.cols + 2) * gram_.trace() + kUnderflow;
}

// The norm is at most b just when b^2 I - gram is positive semidefinite.
bool SpectralNorm::at_most(double bound) {
  const double square = below(bound * bound);
  difference_ = -gram_;
  difference_.diagonal().array() += square;
  return bound > 0 && std::isfinite(square) &&
         proves_definite(difference_, error_ + chain_error(0) * square, safety_factor_);
}

// It only tells `tight_bound` where to start.
double SpectralNorm::estimate() const {
  constexpr SpectralSearch kSearch{.tolerance = 1e-9, .most_products = 40};
  const auto map = [&](const Vector& vector, bool /*transposed*/) {
    Vector image(gram_.rows());
    for (Index i = 0; i < gram_.rows(); ++i) {
      image[i] = gram_.row(i).head(i + 1).dot(vector.head(i + 1));
      image.head(i) += vector[i] * gram_.row(i).head(i).transpose();
    }
    return image;
  };
  Index longest = 0;
  gram_.diagonal().maxCoeff(&longest);
  return std::sqrt(estimate_spectral_norm(map, Vector::Unit(gram_.rows(), longest), kSearch).norm);
}

double SpectralNorm::tight_bound() {
  constexpr Index kLargestCheapSize = 128;
  constexpr int kMostDoublings = 16;
  if (gram_.rows() == 0) {
    return 0;
  }
  const double tolerance = gram_.rows() <= kLargestCheapSize ? 1e-7 : 1e-4;
  double low = larger(estimate(), 1e-138);
  double step = tolerance / 8;
  for (int attempt = 0; !at_most(low * (1 + step)); ++attempt, step *= 8) {
    if (attempt == kMostDoublings) {
      return kUnproved;
    }
    low *= 1 + step;
  }
  double high = low * (1 + step);
  while (high > low * (1 + tolerance)) {
    const double middle = (low + high) / 2;
    (at_most(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace kinkbound::proof
