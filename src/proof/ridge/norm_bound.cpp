#include "proof/ridge/norm_bound.hpp"

#include <algorithm>

#include "base/narrow.hpp"
#include "base/simd.hpp"
#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {
namespace {

constexpr Index kRidgesPerBlock = 384;
constexpr Index kLargestNarrowGram = 32;

KINKBOUND_VECTORISED void copy_scaled(double* __restrict to, const double* __restrict from,
                                      Index size, double factor) {
  for (Index k = 0; k < size; ++k) {
    to[k] = factor * from[k];
  }
}

/// The lower triangle of gram += rows' * rows, where both have padded rows.
void add_row_gram(Matrix& gram, View<const double> rows) {
  const View<const double> factor = rows.col_range(0, gram.rows()).t();
  if (gram.rows() <= kLargestNarrowGram) {
    narrow_multiply(gram, factor, rows, true);
  } else {
    add_gram(gram.leftCols(gram.rows()), factor);
  }
}

bool usable_weight(float weight) { return weight > 0 && std::isfinite(weight); }

}  // namespace

void NormBound::use(const Factors& factors) {
  if (factors_ == &factors) {
    return;
  }
  factors_ = &factors;
  jacobian_stamp_ = gram_stamp_ = 0;
  const Index block = smaller(kRidgesPerBlock, factors.a->rows());
  const auto fit = [&](Matrix& rows, Index size) {
    rows.resize(block, padded(size));
    rows.rightCols(rows.cols() - size).setZero();
  };
  fit(left_block_, factors.a_size());
  fit(right_block_, factors.b_size());
}

template <typename Scale, typename Flush>
void NormBound::in_blocks(const Matrix& left, const Matrix& right, const Scale& scale,
                          const Flush& flush) {
  for (Index first = 0; first < std::ssize(listed_); first += kRidgesPerBlock) {
    const Index count = smaller(kRidgesPerBlock, std::ssize(listed_) - first);
    for (Index i = 0; i < count; ++i) {
      const Index j = listed_[first + i];
      const auto [left_factor, right_factor] = scale(first + i, region_.ridges()[j]);
      if (factors_->sparse_a == nullptr) {
        copy_scaled(&left_block_(i, 0), &left(j, 0), left.cols(), left_factor);
      }
      copy_scaled(&right_block_(i, 0), &right(j, 0), right.cols(), right_factor);
    }
    flush(View<const double>(left_block_).row_range(0, count),
          View<const double>(right_block_).row_range(0, count));
  }
}

View<const double> NormBound::middle_jacobian() {
  const Factors& factors = *factors_;
  if (jacobian_stamp_ != region_.stamp()) {
    jacobian_stamp_ = region_.stamp();
    jacobian_.setZero(factors.b_size(), padded(factors.a_size()));
    if (factors.skip.size() > 0) {
      jacobian_.leftCols(factors.a_size()) = factors.skip;
    }
    listed_.clear();
    for (Index j = 0; j < factors.a->rows(); ++j) {
      const double middle = region_.ridges()[j].middle();
      if (middle != 0 && factors.sparse_a != nullptr) {
        add_outer_product(jacobian_, middle, &(*factors.b)(j, 0), factors.sparse_a->row(j));
      } else if (middle != 0) {
        listed_.push_back(j);
      }
    }
    in_blocks(
        *factors.a, *factors.b,
        [](Index, const RidgeState& ridge) { return std::pair(1.0, ridge.middle()); },
        [&](View<const double> a, View<const double> b) {
          narrow_multiply(jacobian_, b.col_range(0, factors.b_size()).t(), a, true);
        });
  }
  return View<const double>(jacobian_).col_range(0, factors.a_size());
}

double NormBound::by_triangle_inequality() {
  const Factors& factors = *factors_;
  if (factors.slack == 0) {
    return 0;
  }
  middle_jacobian();
  double sum = (factors.summed ? sum_above : norm_above)(jacobian_.data(), jacobian_.size());
  for (Index j = 0; j < factors.a->rows(); ++j) {
    sum += region_.ridges()[j].half_range() * factors.strength(j);
  }
  return sum * (1 + safety_factor_ * chain_error(factors.a->rows() + jacobian_.size())) +
         safety_factor_ * factors.slack;
}

bool NormBound::form_blocks(const std::vector<float>& weights) {
  middle_jacobian();
  if (gram_stamp_ == region_.stamp() && weights == gram_weights_) {
    return true;
  }
  const Factors& factors = *factors_;
  listed_.clear();
  for (Index j = 0; j < factors.a->rows(); ++j) {
    if (region_.ridges()[j].free()) {
      listed_.push_back(j);
    }
  }
  if (weights.size() != listed_.size() || !std::ranges::all_of(weights, usable_weight)) {
    return false;
  }
  gram_stamp_ = region_.stamp();
  gram_weights_ = weights;
  a_gram_.setZero(factors.a_size(), padded(factors.a_size()));
  b_gram_.setZero(factors.b_size(), padded(factors.b_size()));
  in_blocks(
      *factors.a, *factors.b,
      [&](Index i, const RidgeState& ridge) {
        const double root = std::sqrt(static_cast<double>(weights[i]));
        return std::pair(root, ridge.half_range() / root);
      },
      [&](View<const double> a, View<const double> b) {
        if (factors.sparse_a == nullptr) {
          add_row_gram(a_gram_, a);
        }
        add_row_gram(b_gram_, b);
      });
  for (size_t i = 0; factors.sparse_a != nullptr && i < listed_.size(); ++i) {
    add_outer_square(a_gram_, std::sqrt(static_cast<double>(weights[i])),
                     factors.sparse_a->row(listed_[i]));
  }
  return true;
}

// With every |q_k| <= 1 and |p| <= 1, a diagonal bounds the norm by half its sum. With q and p of
// Euclidean length 1, a constant diagonal bounds it by that constant.
bool NormBound::set_diagonal(const Claim& claim) {
  const Index size = factors_->a_size() + factors_->b_size();
  const double bound = below(claim.bound - safety_factor_ * factors_->slack);
  if (!factors_->summed) {
    diagonal_.setConstant(size, bound);
    return bound > 0 && claim.diagonal.empty();
  }
  if (std::ssize(claim.diagonal) != size || !std::ranges::all_of(claim.diagonal, usable_weight)) {
    return false;
  }
  diagonal_ = Eigen::Map<const FloatVector>(claim.diagonal.data(), size).cast<double>();
  diagonal_ *= 2 * bound / sum_above(diagonal_.data(), size) * (1 - chain_error(4));
  return bound > 0;
}

bool NormBound::by_relaxation(const Claim& claim, const TangentCut& tangent) {
  const Index a_size = factors_->a_size();
  const Index size = a_size + factors_->b_size();
  if (!set_diagonal(claim) || !form_blocks(claim.weights)) {
    return false;
  }
  work_.resize(size, size);
  double gram_trace = 0;
  for (Index i = 0; i < size; ++i) {
    if (i < a_size) {
      copy_scaled(&work_(i, 0), &a_gram_(i, 0), i + 1, -1);
    } else {
      copy_scaled(&work_(i, 0), &jacobian_(i - a_size, 0), a_size, -1);
      copy_scaled(&work_(i, a_size), &b_gram_(i - a_size, 0), i - a_size + 1, -1);
    }
    gram_trace -= work_(i, i);
    work_(i, i) += diagonal_[i];
  }
  double other_terms = diagonal_.sum();
  for (Index i = 0; i < std::ssize(tangent.normal); ++i) {
    for (Index k = 0; k <= i; ++k) {
      work_(i, k) += tangent.normal[i] * tangent.normal[k];
    }
    work_(i, i) -= tangent.cost;
    other_terms += tangent.normal[i] * tangent.normal[i] + tangent.cost;
  }
  // An entrywise error of a Gram matrix has a 2-norm of at most that share of its trace.
  const double error =
      chain_error(std::ssize(claim.weights) + 8) * gram_trace + chain_error(2) * other_terms;
  return proves_definite(work_, error, safety_factor_);
}

}  // namespace kinkbound::proof
