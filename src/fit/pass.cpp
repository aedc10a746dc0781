#include "fit/pass.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/simd.hpp"

namespace kinkbound::fitting {
namespace {

constexpr Index kSumLanes = 16;

/// Adds the bias to each row of `sums`, and writes the row's one output.
KINKBOUND_VECTORISED void single_outputs(const View<float>& sums, const Weights& weights,
                                         float* outputs) {
  const float* __restrict bias = weights.bias;
  const float* __restrict slopes = weights.left_slopes;
  const float* __restrict out = weights.output.data;
  const Index units = sums.cols;
  for (Index i = 0; i < sums.rows; ++i) {
    float* __restrict row = sums.data + i * sums.stride;
    const auto term = [&](Index j) __attribute__((always_inline)) {
      const float z = row[j] += bias[j];
      return out[j] * (z > 0 ? z : z * slopes[j]);
    };
    float lanes[kSumLanes] = {};
    Index j = 0;
    for (; j + kSumLanes <= units; j += kSumLanes) {
#pragma GCC ivdep
#pragma GCC unroll 1
      for (Index lane = 0; lane < kSumLanes; ++lane) {
        lanes[lane] += term(j + lane);
      }
    }
    for (Index lane = 0; lane < 4; ++lane) {
      lanes[lane] += (lanes[lane + 4] + lanes[lane + 8]) + lanes[lane + 12];
    }
    float total = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
#pragma GCC ivdep
    for (; j < units; ++j) {
      total += term(j);
    }
    outputs[i] = total;
  }
}

/// For the units from `begin` to `end`: replaces `sums` by the loss's derivatives by them.
KINKBOUND_VECTORISED void single_gradients(FloatMatrix& sums, const Weights& weights,
                                           const float* errors, const Gradients& gradients,
                                           Index begin, Index end) {
  const float* slopes = weights.left_slopes;
  const float* out = weights.output.data;
  float* by_bias = gradients.bias;
  float* by_out = gradients.output.data;
  std::fill(by_bias + begin, by_bias + end, 0.0F);
  std::fill(by_out + begin, by_out + end, 0.0F);
  for (Index i = 0; i < sums.rows(); ++i) {
    float* row = &sums(i, 0);
    const float error = errors[i];
#pragma GCC ivdep
    for (Index j = begin; j < end; ++j) {
      const float below = error * slopes[j];
      const float passed = row[j] > 0 ? error : below;
      by_out[j] += passed * row[j];
      row[j] = passed * out[j];
      by_bias[j] += row[j];
    }
  }
}

KINKBOUND_VECTORISED void activate(const View<float>& sums, const Weights& weights, float* units) {
  const float* bias = weights.bias;
  const float* slopes = weights.left_slopes;
  for (Index i = 0; i < sums.rows; ++i) {
    float* row = sums.data + i * sums.stride;
#pragma GCC ivdep
    for (Index j = 0; j < sums.cols; ++j) {
      const float z = row[j] += bias[j];
      const float below = z * slopes[j];
      units[i * sums.stride + j] = z > 0 ? z : below;
    }
  }
}

/// As `single_gradients`, from the derivatives by the units' values.
KINKBOUND_VECTORISED void pass_through(FloatMatrix& sums, const FloatMatrix& by_units,
                                       const float* slopes, float* by_bias, Index begin,
                                       Index end) {
  std::fill(by_bias + begin, by_bias + end, 0.0F);
  for (Index i = 0; i < sums.rows(); ++i) {
    float* row = &sums(i, 0);
    const float* by_unit = &by_units(i, 0);
#pragma GCC ivdep
    for (Index j = begin; j < end; ++j) {
      const float below = by_unit[j] * slopes[j];
      row[j] = row[j] > 0 ? by_unit[j] : below;
      by_bias[j] += row[j];
    }
  }
}

void multiply_into(View<float> c, View<const float> a, View<const float> b) {
  if (c.transposed) {
    multiply(c.t(), b.t(), a.t());
  } else {
    multiply(c, a, b);
  }
}

}  // namespace

FloatMatrix& Pass::forward(View<const float> inputs, const Weights& weights) {
  const bool single = weights.output.rows == 1;
  sums_.resize(inputs.rows, weights.hidden.cols);
  units_.resize(single ? 0 : inputs.rows, weights.hidden.cols);
  outputs_.resize(inputs.rows, weights.output.rows);
  multiply(sums_, inputs, weights.hidden);
  const auto share = [&](Index begin, Index end) {
    const View<float> rows = View<float>(sums_).row_range(begin, end);
    if (single) {
      single_outputs(rows, weights, &outputs_(begin, 0));
    } else {
      activate(rows, weights, &units_(begin, 0));
    }
  };
  parallel_ranges(inputs.rows, static_cast<double>(sums_.size()), std::cref(share));
  if (!single) {
    multiply(outputs_, units_, weights.output.t());
  }
  return outputs_;
}

void Pass::backward(View<const float> inputs, const Weights& weights, const Gradients& gradients) {
  const bool single = weights.output.rows == 1;
  if (!single) {
    multiply_into(gradients.output, transposed(outputs_), units_);
    multiply(units_, outputs_, weights.output);
  }
  const auto share = [&](Index begin, Index end) {
    if (single) {
      single_gradients(sums_, weights, outputs_.data(), gradients, begin, end);
    } else {
      pass_through(sums_, units_, weights.left_slopes, gradients.bias, begin, end);
    }
  };
  parallel_ranges(sums_.cols(), static_cast<double>(sums_.size()), std::cref(share));
  multiply_into(gradients.hidden, inputs.t(), sums_);
}

}  // namespace kinkbound::fitting
