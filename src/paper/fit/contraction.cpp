#include "paper/fit/contraction.hpp"

#include <algorithm>
#include <cmath>

#include "paper/fit/panels.hpp"

namespace kinkbound::fitting {
namespace {

constexpr float kSquareDecay = 0.99F;
constexpr float kFirstSpareShare = 0.1F;

/// gram = rows * rows'. For many rows, the block above the diagonal is copied from the one below.
void symmetric_product(FloatMatrix& gram, const FloatMatrix& rows) {
  constexpr Index kLeastHalf = 24;
  const Index top = rows.rows() < 2 * kLeastHalf ? 0 : padded(rows.rows() / 2);
  const Index rest = rows.rows() - top;
  multiply(gram.topLeftCorner(top, top), rows.topRows(top), transposed(rows.topRows(top)));
  multiply(gram.bottomRows(rest), rows.bottomRows(rest), transposed(rows));
  gram.topRightCorner(top, rest) = gram.bottomLeftCorner(rest, top).transpose();
}

}  // namespace

Contraction::Contraction(Index rows, Index cols, Measure measure, Random& random)
    : spectral_(measure == Measure::spectral),
      transposed_(rows > cols),
      length_(std::max(rows, cols)),
      frame_(std::min(rows, cols), spectral_ ? padded(rows + cols) : length_),
      gradient_(FloatMatrix::Zero(frame_.rows(), frame_.cols())),
      small_(frame_.rows(), frame_.rows()),
      gram_(small_.rows(), small_.rows()),
      correction_(small_.rows(), small_.rows()),
      scratch_(small_.rows(), small_.rows()),
      adam_(frame_.size(), kSquareDecay) {
  Matrix start(frame_.rows(), frame_.cols());
  random.fill_normal(start);
  start.rightCols(frame_.cols() - length_) *= kFirstSpareShare;
  if (spectral_) {
    Matrix gram = Matrix::Zero(start.rows(), start.rows());
    add_gram(gram, start);
    cholesky(gram);
    Matrix columns = start.transpose();
    solve_right(columns, transposed(gram));
    start = columns.transpose();
  }
  frame_ = start.cast<float>();
  retract();
}

void Contraction::step(float rate) {
  project_gradient();
  const Index entries = spectral_ ? length_ : frame_.size();
  adam_.step(frame_.data(), gradient_.data(), rate / std::sqrt(static_cast<float>(entries)));
  retract();
}

void Contraction::project_gradient() {
  if (!spectral_) {
    gradient_ -= frame_.cwiseProduct(gradient_).sum() * frame_;
    return;
  }
  gradient_.rightCols(frame_.cols() - length_).setZero();
  multiply(small_, gradient_.leftCols(length_), transposed(frame_.leftCols(length_)));
  for (Index i = 0; i < small_.rows(); ++i) {
    for (Index k = 0; k <= i; ++k) {
      small_(i, k) = small_(k, i) = -(small_(i, k) + small_(k, i)) / 2;
    }
  }
  multiply_by_panels(gradient_, small_, frame_, true);
}

// Newton and Schulz's step takes a singular value s to s (3 - s^2) / 2, which is at most 1, and
// squares its distance from 1. It needs s^2 < 3, which a row sum of the Gram matrix ensures. The
// rounds work on that small matrix, and the frame is multiplied once, by their product.
void Contraction::retract() {
  constexpr int kMostRounds = 8;
  constexpr float kCloseEnough = 0.25F;
  constexpr float kLargestSquare = 2;
  if (!spectral_) {
    frame_ /= frame_.norm();
    return;
  }
  symmetric_product(gram_, frame_);
  for (int round = 0; round < kMostRounds; ++round) {
    small_ = gram_;
    small_.diagonal().array() -= 1;
    const float distance = std::min(small_.norm(), small_.cwiseAbs().rowwise().sum().maxCoeff());
    const float shrink = std::min(1.0F, std::sqrt(kLargestSquare / (1 + distance)));
    small_ *= -shrink * shrink * shrink / 2;
    small_.diagonal().array() += shrink * (3 - shrink * shrink) / 2;
    if (round == 0) {
      correction_ = small_;
    } else {
      multiply(scratch_, small_, correction_);
      correction_.swap(scratch_);
    }
    if (distance < kCloseEnough) {
      break;
    }
    multiply(scratch_, small_, gram_);
    multiply(gram_, scratch_, small_);
  }
  multiply_by_panels(gradient_, correction_, frame_);
  frame_.swap(gradient_);
}

}  // namespace kinkbound::fitting
