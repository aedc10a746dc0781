// The outputs of a two-layer network on a batch of rows, and the gradients of a loss, in float32.
#pragma once

#include "base/blas.hpp"
#include "paper/fit/active_sums.hpp"
#include "paper/fit/bend.hpp"

namespace kinkbound::fitting {

/// outputs = sigma(inputs * hidden + bias) * output'. Unit j has slope 1 above 0 and
/// left_slopes[j] below, so it is an absolute value, a ReLU or a part of the skip term.
struct Weights {
  View<const float> hidden;  ///< inputs x units
  const float* bias;
  View<const float> output;  ///< outputs x units
  const float* left_slopes;
  /// With a table, each of the first `bent` units is bend(g z) / g instead, where g is its
  /// sharpness.
  const Bend* table = nullptr;
  const float* sharpness = nullptr;
  Index bent = 0;
};

struct Gradients {
  View<float> hidden;
  float* bias;
  View<float> output;
  /// By its logarithm.
  float* sharpness = nullptr;
};

/// Holds the work space, so that repeated passes allocate nothing.
class Pass {
 public:
  /// The caller overwrites the outputs with the loss's derivatives by them, then calls `backward`.
  FloatMatrix& forward(View<const float> inputs, const Weights& weights);
  void backward(View<const float> inputs, const Weights& weights, const Gradients& gradients);

 private:
  FloatMatrix sums_;
  FloatMatrix units_;
  FloatMatrix outputs_;
  ActiveSums active_;
};

}  // namespace kinkbound::fitting
