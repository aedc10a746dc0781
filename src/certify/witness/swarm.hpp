// Many starts at once, as float32 matrix products: ascent on <p, J(x) q> with the kinks smoothed
// less and less.
#pragma once

#include <functional>

#include "certify/witness/chart.hpp"

namespace kinkbound::witness {

/// Each part may be empty, and is then drawn at random.
struct Start {
  Vector point;
  Vector p;
  Vector q;
};

struct Schedule {
  int steps;
  /// The width of a smoothed kink, in the chart's heights.
  double first_width;
  double last_width;
  /// The random part of a step, relative to the gradient's part.
  double noise;
};

struct Finish {
  Vector point;
  Vector p;
  double value;
};

/// The ends of at most `keep` runs, with distinct values, best first. None if stopped.
std::vector<Finish> anneal(const Terrain& terrain, const Chart& chart,
                           const std::vector<Start>& starts, const Schedule& schedule, int keep,
                           Random& random, const std::function<bool()>& stop);

}  // namespace kinkbound::witness
