// Trains f = scale * U sigma(W x + b) + c with |U| <= 1 and |W| <= 1, so that `scale` bounds the
// constant at every step, and no eigenvalue is ever computed.
//
// As relu(z) = (z + |z|) / 2, a network is J x + B |A x + b| + c. Its relaxation is at most s if,
// after the units are rescaled, [A'A  J'; J  BB'] <= s I. That holds exactly if J = H G for some H
// and G such that U = [B H] and W = [A; G] have squared spectral norms of at most s. So with
// absolute values and min(inputs, outputs) linear units, the least scale of a network is the value
// of its relaxation. With ReLUs and the Frobenius norm it is the path norm.
//
// The relaxation knows only the range of an activation's slopes, so any other takes the place of
// the absolute value as its bend (paper/fit/bend.hpp). A bend has a scale of its own, so each unit
// also learns a sharpness g: it applies bend(g z) / g, whose slopes are the same.
//
// Each step of Adam is mapped back to norms of at most 1. The error is a quadratic in the scale, so
// each step takes the least scale that meets the error, or else the one with the least error.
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
  Activation activation;
};

struct Trained {
  /// U sigma(W x + b), in the activation and a skip term: its bound is 1, up to float32's rounding.
  Network network;
  Index steps;
};

Trained train(const Matrix& inputs, const Matrix& targets, const Training& training,
              RunMonitor& monitor);

}  // namespace kinkbound::fitting
