#include "paper/law/data_floor/points.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "proof/paper/flow_bound.hpp"

namespace kinkbound::flows {
namespace {

// Coarse inputs lie between these sizes or are 0, so float32 neither overflows nor underflows.
constexpr int kCoarseExponent = 40;
constexpr double kLeastCoarse = 0x1p-60;
// Keeps the square of every slope finite.
constexpr double kLeastDistance = 1e-130;
constexpr Index kMedianSample = 255;

// Unlike a mean, it is not dragged away by one wild row.
std::vector<double> sampled_median(const Matrix& inputs) {
  const Index count = std::min(inputs.rows(), kMedianSample);
  std::vector<double> sample(count);
  std::vector<double> median(inputs.cols());
  for (Index column = 0; column < inputs.cols(); ++column) {
    for (Index i = 0; i < count; ++i) {
      sample[i] = inputs(i * inputs.rows() / count, column);
    }
    std::nth_element(sample.begin(), sample.begin() + count / 2, sample.end());
    median[column] = sample[count / 2];
  }
  return median;
}

}  // namespace

Points::Points(const Matrix& inputs, const Matrix& labels,
               const std::vector<std::vector<Index>>& groups)
    : inputs_(inputs), outputs_(labels.cols()) {
  for (const std::vector<Index>& group : groups) {
    rows_.push_back(group[0]);
    weights_.push_back(static_cast<double>(group.size()));
  }
  merge_labels(labels, groups);
  round_inputs();
}

void Points::merge_labels(const Matrix& labels, const std::vector<std::vector<Index>>& groups) {
  std::vector<double> offsets(outputs_);
  double largest = 0;
  for (Index column = 0; column < outputs_; ++column) {
    const double low = labels.col(column).minCoeff();
    const double high = labels.col(column).maxCoeff();
    // Within a factor of two subtraction is exact; beyond it there is little offset to remove.
    offsets[column] = high <= 2 * low || low >= 2 * high ? low : 0;
    largest = std::max({largest, high - offsets[column], offsets[column] - low});
  }
  label_exponent_ = largest > 0 ? std::ilogb(largest) : 0;
  labels_.resize(size() * outputs_);
  scatters_.resize(size());
  for (Index entry = 0; entry < std::ssize(labels_); ++entry) {
    const Index point = entry / outputs_;
    const Index column = entry % outputs_;
    const auto label = [&](Index row) {
      return std::ldexp(labels(row, column) - offsets[column], -label_exponent_);
    };
    const double first = label(rows_[point]);
    double sum = 0;
    for (const Index row : groups[point]) {
      sum += label(row) - first;
    }
    labels_[entry] = first + sum / weights_[point];
    for (const Index row : groups[point]) {
      const double deviation = label(row) - labels_[entry];
      scatters_[point] += deviation * deviation;
    }
  }
}

void Points::round_inputs() {
  const Index dimension = inputs_.cols();
  const std::vector<double> centre = sampled_median(inputs_);
  double largest = 0;
  for (const Index row : rows_) {
    for (Index column = 0; column < dimension; ++column) {
      largest = std::max(largest, std::abs(inputs_(row, column) - centre[column]));
    }
  }
  const int halvings = std::isinf(largest) ? 1 : 0;
  largest = std::clamp(largest, std::numeric_limits<double>::denorm_min(),
                       std::numeric_limits<double>::max());
  input_exponent_ = std::ilogb(largest) - kCoarseExponent;
  // The whole scale may be too large for one double.
  const double before = std::ldexp(1.0, -halvings);
  const double first = std::ldexp(1.0, -input_exponent_ / 2);
  const double second = std::ldexp(1.0, halvings - input_exponent_ + input_exponent_ / 2);

  margin_ = std::min(1.0, static_cast<double>(dimension + 8) * 0x1p-23);
  const double flushed = static_cast<double>(dimension) * kLeastCoarse * kLeastCoarse * 0x1p26;
  coarse_.resize(size(), dimension);
  low_norms_.resize(size());
  parallel_ranges(size(), static_cast<double>(coarse_.size()), [&](Index begin, Index end) {
    for (Index point = begin; point < end; ++point) {
      const double* input = &inputs_(rows_[point], 0);
      double norm = 0;
      for (Index column = 0; column < dimension; ++column) {
        const double value = (input[column] * before - centre[column] * before) * first * second;
        coarse_(point, column) = std::abs(value) < kLeastCoarse ? 0 : static_cast<float>(value);
        norm += value * value;
      }
      low_norms_[point] = norm * (1 - margin_) - flushed;
    }
  });
}

double Points::distance(Index i, Index j) const {
  const proof::Length length =
      proof::distance_between(&inputs_(rows_[i], 0), &inputs_(rows_[j], 0), inputs_.cols());
  return std::max(std::ldexp(length.value, length.exponent - input_exponent_), kLeastDistance);
}

double Points::rise(const Values& values, Index i, Index j) const {
  if (outputs_ == 1) {
    return std::abs(values[i] - values[j]);
  }
  double sum = 0;
  for (Index column = 0; column < outputs_; ++column) {
    const double step = values[i * outputs_ + column] - values[j * outputs_ + column];
    sum += step * step;
  }
  return std::sqrt(sum);
}

Values Points::centred(Values values) const {
  for (Index column = 0; column < outputs_; ++column) {
    double sum = 0;
    for (Index point = 0; point < size(); ++point) {
      sum += weights_[point] * values[point * outputs_ + column];
    }
    for (Index point = 0; point < size(); ++point) {
      values[point * outputs_ + column] -= sum / static_cast<double>(inputs_.rows());
    }
  }
  return values;
}

double Points::inner(const Values& a, const Values& b) const {
  double sum = 0;
  for (Index point = 0; point < size(); ++point) {
    for (Index entry = point * outputs_; entry < (point + 1) * outputs_; ++entry) {
      sum += weights_[point] * a[entry] * b[entry];
    }
  }
  return sum;
}

}  // namespace kinkbound::flows
