#include "paper/fit/adam.hpp"

#include <cmath>

#include "base/simd.hpp"

namespace kinkbound::fitting {
namespace {

constexpr float kMeanDecay = 0.9F;
// Added to every gradient, so that averages of zeros stay clear of subnormal numbers, which are
// slow.
constexpr float kLeastGradient = 1e-16F;
constexpr float kEpsilon = 1e-9F;

KINKBOUND_VECTORISED void adam_update(float* __restrict values, float* __restrict mean,
                                      float* __restrict square, const float* __restrict gradient,
                                      Index size, float square_decay, float rate) {
  for (Index k = 0; k < size; ++k) {
    const float slope = gradient[k] + kLeastGradient;
    mean[k] += (1 - kMeanDecay) * (slope - mean[k]);
    square[k] += (1 - square_decay) * (slope * slope - square[k]);
    values[k] -= rate * mean[k] / (std::sqrt(square[k]) + kEpsilon);
  }
}

}  // namespace

void Adam::step(float* values, const float* gradient, float rate) {
  mean_bias_ *= kMeanDecay;
  square_bias_ *= square_decay_;
  adam_update(values, mean_.data(), square_.data(), gradient, mean_.size(), square_decay_,
              rate * static_cast<float>(std::sqrt(1 - square_bias_) / (1 - mean_bias_)));
}

}  // namespace kinkbound::fitting
