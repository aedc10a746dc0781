#include "proof/ridge/linear_bound.hpp"

#include <algorithm>

#include "base/narrow.hpp"
#include "proof/arithmetic/definite.hpp"
#include "proof/arithmetic/rounding.hpp"
#include "proof/ridge/exact_emptiness.hpp"

namespace kinkbound::proof {

LinearBound::LinearBound(const Region& region, double safety_factor)
    : region_(region),
      safety_factor_(safety_factor),
      size_(region.form().input_count() + 1),
      stride_(padded(size_)),
      sum_(size_),
      sum_errors_(size_) {}

bool LinearBound::valid(std::span<const Multiplier> multipliers) const {
  constexpr Index kMostEntries = Index{1} << 26;
  return std::ssize(multipliers) <= region_.constraint_count() &&
         std::ssize(multipliers) * size_ <= kMostEntries &&
         std::ranges::all_of(multipliers, [&](const Multiplier& multiplier) {
           return region_.has_constraint(multiplier.constraint) && multiplier.weight >= 1e-100 &&
                  multiplier.weight <= 1e100;
         });
}

void LinearBound::load(std::span<const Multiplier> multipliers) {
  rows_.assign(multipliers.size() * stride_, 0.0);
  row_errors_.resize(multipliers.size());
  for (size_t i = 0; i < multipliers.size(); ++i) {
    row_errors_[i] = region_.constraint(multipliers[i].constraint, &rows_[i * stride_]);
  }
}

void LinearBound::combine(std::span<const Multiplier> multipliers, Index first_constraint) {
  std::ranges::fill(sum_, 0.0);
  std::ranges::fill(sum_errors_, kUnderflow);
  const double relative = chain_error(std::ssize(multipliers) + 2);
  for (size_t i = 0; i < multipliers.size(); ++i) {
    if (multipliers[i].constraint < first_constraint) {
      continue;
    }
    for (Index k = 0; k < size_; ++k) {
      const double term = multipliers[i].weight * rows_[i * stride_ + k];
      sum_[k] += term;
      sum_errors_[k] += relative * std::abs(term);
    }
    sum_errors_.back() += 2 * multipliers[i].weight * row_errors_[i];
  }
}

double LinearBound::largest_on_ball(double safety_factor) {
  const Domain& ball = region_.form().domain;
  const Index inputs = size_ - 1;
  const double spread = ball.radius() * norm_above(sum_.data(), inputs);
  double value = sum_.back() + spread;
  double size = std::abs(sum_.back()) + spread;
  double error = sum_errors_.back() + ball.radius() * norm_above(sum_errors_.data(), inputs);
  for (Index k = 0; k < inputs; ++k) {
    value += sum_[k] * ball.center()[k];
    size += std::abs(sum_[k] * ball.center()[k]);
    error += sum_errors_[k] * std::abs(ball.center()[k]);
  }
  return value + safety_factor * (2 * error + chain_error(size_ + 2) * size + kUnderflow);
}

double LinearBound::largest_on_box() const {
  const double relative = chain_error(size_ + 2);
  double value = 0;
  double error = kUnderflow;
  for (Index k = 0; k < size_; ++k) {
    const Interval& side = region_.box()[k];
    value += sum_[k] * (sum_[k] > 0 ? side.high : side.low);
    error += (2 * sum_errors_[k] + relative * std::abs(sum_[k])) * larger(-side.low, side.high);
  }
  return value + error;
}

// If G z > 0 then min(weights) |G z| <= <weights, G z> <= |residual| |z|. So there is no such z if
// the least singular value of G exceeds |residual| / min(weights): no exact equality is needed.
// A coordinate that no constraint uses is left out.
bool LinearBound::cone_is_a_point(std::span<const Multiplier> multipliers) {
  const Index count = std::ssize(multipliers);
  const auto unused = [&](Index k) {
    for (Index i = 0; i < count; ++i) {
      if (rows_[i * stride_ + k] != 0 || (k == size_ - 1 && row_errors_[i] != 0)) {
        return false;
      }
    }
    return true;
  };
  Index used = 0;
  for (Index k = 0; k < size_; ++k) {
    if (!unused(k)) {
      for (Index i = 0; i < count && used < k; ++i) {
        rows_[i * stride_ + used] = rows_[i * stride_ + k];
      }
      ++used;
    }
  }
  if (used >= count) {
    return false;
  }
  const double least_weight = std::ranges::min(multipliers, {}, &Multiplier::weight).weight;
  const double residual = norm_above(sum_.data(), size_) + norm_above(sum_errors_.data(), size_);
  const double needed = 2 * (residual / least_weight + norm_above(row_errors_.data(), count));

  gram_.resize(used * padded(used));
  const View<const double> rows(rows_.data(), count, padded(used), stride_);
  const View<double> gram(gram_.data(), used, padded(used), padded(used));
  narrow_multiply(gram, rows.col_range(0, used).t(), rows);
  double trace = 0;
  for (Index k = 0; k < used; ++k) {
    trace += gram_[k * gram.stride + k];
  }
  return proves_definite(gram.col_range(0, used), needed * needed + chain_error(count) * trace,
                         safety_factor_);
}

bool LinearBound::proves_empty(std::span<const Multiplier> multipliers) {
  if (multipliers.empty()) {
    return false;
  }
  load(multipliers);
  // The combination is positive on the interior. Over a box, its own faces are implied.
  if (region_.boxed()) {
    combine(multipliers, region_.face_count());
    if (largest_on_box() <= 0) {
      return true;
    }
  }
  combine(multipliers, 0);
  if (region_.form().domain.radius() > 0 && largest_on_ball(1) <= 0) {
    return true;
  }
  return cone_is_a_point(multipliers) || exactly_empty(region_, multipliers);
}

double LinearBound::largest(std::span<const double> direction,
                            std::span<const Multiplier> multipliers) {
  load(multipliers);
  combine(multipliers, 0);
  for (size_t k = 0; k < direction.size(); ++k) {
    sum_[k] += direction[k];
    sum_errors_[k] += chain_error(0) * std::abs(sum_[k]);
  }
  return largest_on_ball(safety_factor_);
}

// Each (x_k - low_k)(high_k - x_k) is at least 0, so a unit x has <low + high, x> >= 1 + <low,
// high>. Any multiple `weight` of that cut is valid; this one is exact for a direction against the
// centre.
double LinearBound::largest_on_sphere(std::span<const double> direction) {
  const Index inputs = size_ - 1;
  const std::vector<Interval>& box = region_.box();
  for (Index k = 0; k < inputs; ++k) {
    sum_[k] = box[k].low + box[k].high;
  }
  const double weight = norm_above(direction.data(), inputs) / norm_above(sum_.data(), inputs);
  double level = 1;
  double size = weight;
  for (Index k = 0; k < inputs; ++k) {
    const double product = box[k].low * box[k].high;
    level += product;
    size += std::abs(direction[k]) + weight * (std::abs(sum_[k]) + std::abs(product));
    sum_[k] = direction[k] + weight * sum_[k];
  }
  return norm_above(sum_.data(), inputs) - weight * level +
         safety_factor_ * (2 * chain_error(size_ + 8) * size + kUnderflow);
}

bool LinearBound::inside_unit_ball() const {
  double sum = 0;
  for (Index k = 0; k + 1 < size_; ++k) {
    const double farthest = larger(-region_.box()[k].low, region_.box()[k].high);
    sum += farthest * farthest;
  }
  return sum < 1 - chain_error(size_);
}

}  // namespace kinkbound::proof
