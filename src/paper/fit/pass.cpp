#include "paper/fit/pass.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "base/simd.hpp"
#include "paper/fit/panels.hpp"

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
    for (Index j = weights.bent; j < sums.cols; ++j) {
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

KINKBOUND_VECTORISED void activate_bent(const View<float>& sums, const Weights& weights,
                                        float* units) {
  const float* bias = weights.bias;
  const float* sharpness = weights.sharpness;
  const float* slopes = weights.table->slopes.data();
  const float* intercepts = weights.table->intercepts.data();
  const Index bent = weights.bent;
  for (Index i = 0; i < sums.rows; ++i, units += sums.stride) {
    float* row = sums.data + i * sums.stride;
#pragma GCC ivdep
    for (Index j = 0; j < bent; ++j) {
      const float z = row[j] += bias[j];
      const int piece = Bend::piece_of(sharpness[j] * z);
      units[j] = slopes[piece] * z + intercepts[piece] / sharpness[j];
    }
  }
}

KINKBOUND_VECTORISED void pass_through_bent(FloatMatrix& sums, const FloatMatrix& by_units,
                                            const Weights& weights, const Gradients& gradients,
                                            Index begin, Index end) {
  const float* sharpness = weights.sharpness;
  const float* slopes = weights.table->slopes.data();
  const float* intercepts = weights.table->intercepts.data();
  float* by_bias = gradients.bias;
  float* by_sharpness = gradients.sharpness;
  std::fill(by_bias + begin, by_bias + end, 0.0F);
  std::fill(by_sharpness + begin, by_sharpness + end, 0.0F);
  for (Index i = 0; i < sums.rows(); ++i) {
    float* row = &sums(i, 0);
    const float* by_unit = &by_units(i, 0);
#pragma GCC ivdep
    for (Index j = begin; j < end; ++j) {
      const int piece = Bend::piece_of(sharpness[j] * row[j]);
      by_sharpness[j] -= by_unit[j] * intercepts[piece] / sharpness[j];
      row[j] = by_unit[j] * slopes[piece];
      by_bias[j] += row[j];
    }
  }
}

/// Steps from one input to the next, and from one unit to the next.
template <typename T>
std::pair<Index, Index> steps_of(const View<T>& view) {
  return view.transposed ? std::pair(Index{1}, view.stride) : std::pair(view.stride, Index{1});
}

/// For one output. A unit is linear on its active rows and on the others, so every gradient follows
/// from the sums of the inputs over those two sets.
KINKBOUND_VECTORISED void gradients_from_sums(const ActiveSums& sums, const Weights& weights,
                                              const Gradients& gradients, Index begin, Index end) {
  constexpr Index kUnitsAtOnce = 128;
  const Index inputs = weights.hidden.rows;
  const auto [input_step, unit_step] = steps_of(weights.hidden);
  const auto [by_input_step, by_unit_step] = steps_of(gradients.hidden);
  const float* slopes = weights.left_slopes;
  const float* out = weights.output.data;
  float* by_out = gradients.output.data;
  std::fill(by_out + begin, by_out + end, 0.0F);
  for (Index first = begin; first < end; first += kUnitsAtOnce) {
    const Index last = std::min(end, first + kUnitsAtOnce);
    for (Index k = 0; k <= inputs; ++k) {
      const bool bias = k == inputs;
      const float* weight = bias ? weights.bias : weights.hidden.data + k * input_step;
      float* by_weight = bias ? gradients.bias : gradients.hidden.data + k * by_input_step;
      const Index step = bias ? 1 : unit_step;
      const Index by_step = bias ? 1 : by_unit_step;
      const float* active = sums.active(k);
      const float total = sums.total(k);
#pragma GCC ivdep
      for (Index j = first; j < last; ++j) {
        const float above = active[j * ActiveSums::kTile];
        const float passed = above + slopes[j] * (total - above);
        by_out[j] += passed * weight[j * step];
        by_weight[j * by_step] = passed * out[j];
      }
    }
  }
}

/// Whether the units' values need not be stored.
bool is_single(const Weights& weights) { return weights.output.rows == 1 && weights.bent == 0; }

void multiply_into(View<float> c, View<const float> a, View<const float> b) {
  if (c.transposed) {
    multiply(c.t(), b.t(), a.t());
  } else {
    multiply(c, a, b);
  }
}

}  // namespace

FloatMatrix& Pass::forward(View<const float> inputs, const Weights& weights) {
  const bool single = is_single(weights);
  sums_.resize(inputs.rows, weights.hidden.cols);
  units_.resize(single ? 0 : inputs.rows, weights.hidden.cols);
  outputs_.resize(inputs.rows, weights.output.rows);
  multiply_by_panels(sums_, inputs, weights.hidden);
  const auto share = [&](Index begin, Index end) {
    const View<float> rows = View<float>(sums_).row_range(begin, end);
    if (single) {
      single_outputs(rows, weights, &outputs_(begin, 0));
      return;
    }
    if (weights.bent > 0) {
      activate_bent(rows, weights, &units_(begin, 0));
    }
    activate(rows, weights, &units_(begin, 0));
  };
  parallel_ranges(inputs.rows, static_cast<double>(sums_.size()), std::cref(share));
  if (!single) {
    multiply(outputs_, units_, weights.output.t());
  }
  return outputs_;
}

void Pass::backward(View<const float> inputs, const Weights& weights, const Gradients& gradients) {
  const bool single = is_single(weights);
  if (const Index units = sums_.cols(); single && units >= ActiveSums::kLeastUnits) {
    active_.set_rows(inputs, outputs_.data(), units);
    const auto share = [&](Index begin, Index end) {
      active_.sum_units(sums_, begin, end);
      gradients_from_sums(active_, weights, gradients, begin, end);
    };
    const Index tiles = 1 + inputs.cols / ActiveSums::kTile;
    parallel_ranges(units, static_cast<double>(sums_.size() * tiles) / 2, std::cref(share));
    return;
  }
  if (!single) {
    multiply_into(gradients.output, transposed(outputs_), units_);
    multiply(units_, outputs_, weights.output);
  }
  const auto share = [&](Index begin, Index end) {
    if (single) {
      single_gradients(sums_, weights, outputs_.data(), gradients, begin, end);
      return;
    }
    const Index first_plain = std::clamp(weights.bent, begin, end);
    if (begin < first_plain) {
      pass_through_bent(sums_, units_, weights, gradients, begin, first_plain);
    }
    pass_through(sums_, units_, weights.left_slopes, gradients.bias, first_plain, end);
  };
  parallel_ranges(sums_.cols(), static_cast<double>(sums_.size()), std::cref(share));
  multiply_into(gradients.hidden, inputs.t(), sums_);
}

}  // namespace kinkbound::fitting
