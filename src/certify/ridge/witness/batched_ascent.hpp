// Many starts at once, as float32 matrix products: ascent on <p, J(x) q> with the kinks smoothed
// less and less.
#pragma once

#include <functional>

#include "certify/ridge/witness/search_frame.hpp"

namespace kinkbound::witness {

/// Each may be empty, and is then drawn at random, as the point always is.
struct Start {
  Vector p;
  Vector q;
};

struct AnnealingPlan {
  int steps;
  /// The width of a smoothed kink, in the frame's heights.
  double first_width;
  double last_width;
  /// The random part of a step, relative to the gradient's part.
  double noise;
  /// The share of the steps for which p and q are held. That keeps the runs apart, and lets a
  /// position catch up with a hint.
  double hold;
  /// How much of what a ridge's own slope adds to q is left out of its worth. At 1 the worth is
  /// that of flipping it alone; more shakes a run out of shallow maxima.
  double self_term;
};

struct Finish {
  Vector point;
  Vector p;
  double value;
};

/// The ends of at most `keep` runs, with distinct values, best first. None if stopped.
std::vector<Finish> anneal(const SearchProblem& problem, const SearchFrame& frame,
                           const std::vector<Start>& starts, const AnnealingPlan& schedule,
                           int keep, Random& random, const std::function<bool()>& stop);

}  // namespace kinkbound::witness
