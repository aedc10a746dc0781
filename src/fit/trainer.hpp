// Trains f = scale * U sigma(W x + b) + c with |U| <= 1 and |W| <= 1, so that `scale` bounds the
// constant at every step. With absolute values, some linear units and the spectral norm, the least
// such scale of a network is the value of its relaxation. With ReLUs and the Frobenius norm it is
// the path norm. docs/reference/fit.md has the derivation.
#pragma once

#include <limits>

#include "base/run_monitor.hpp"
#include "kinkbound/fit.hpp"

namespace kinkbound::fitting {

struct Training {
  Index width;
  Penalty penalty;
  /// The scale is the least that meets `mse`, and never above `lipschitz`.
  double mse;
  double lipschitz;
  Index steps;
  Index batch;
  std::uint64_t seed;
};

struct Trained {
  /// U sigma(W x + b), in ReLUs and a skip term: its bound is 1, up to float32's rounding.
  Network network;
  Index steps;
};

Trained train(const Matrix& inputs, const Matrix& targets, const Training& training,
              RunMonitor& monitor);

}  // namespace kinkbound::fitting
