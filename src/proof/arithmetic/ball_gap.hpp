#pragma once

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

/// True only if no point of the box lies in `ball`. `side(k)` gives the two ends of coordinate k. A
/// domain with no radius is never missed.
bool box_misses_ball(const Domain& ball, Index inputs, const auto& side) {
  double square = 0;
  for (Index k = 0; k < inputs && ball.radius() > 0; ++k) {
    const auto [low, high] = side(k);
    const double gap = larger(larger(low - ball.center()[k], ball.center()[k] - high), 0.0);
    square += gap * gap;
  }
  return square > ball.radius() * ball.radius() * (1 + chain_error(inputs + 4)) + kUnderflow;
}

}  // namespace kinkbound::proof
