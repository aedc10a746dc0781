#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "kinkbound/construct.hpp"
#include "paper/fit/sample_rows.hpp"

namespace kinkbound {
namespace circle {
namespace {

/// The paper's A < B < C < D.
using Corners = std::array<double, 4>;

constexpr Corners kPaperCorners{-0.1, 0, 0.08, 0.1};
// Each unit's two corners. Signs alternate, so the two units at a corner have opposite jumps.
constexpr std::array<std::array<int, 2>, 4> kEnds{{{0, 3}, {1, 3}, {1, 2}, {0, 2}}};
constexpr double kHalfSpan = 0.5;
// Up to this ratio, cancellation costs the slope far less than the margin.
constexpr double kMostRatio = 1e9;
constexpr double kRatioMargin = 1e-4;
constexpr double kLeastInset = 1e-6;

Arc arc_of(const Corners& corners, int unit) {
  const double from = corners[kEnds[unit][0]];
  const double to = corners[kEnds[unit][1]];
  return {(from + to) / 2, (to - from) / 2};
}

double weight_of(const Arc& arc, int unit) {
  return (unit % 2 == 0 ? 1 : -1) / std::sin(arc.half_width);
}

/// The largest |F'| for jumps of 1. Between two corners F' is p sin(angle) + q cos(angle).
double steepest(const Corners& corners) {
  double most = 0;
  for (int piece = 0; piece < 3; ++piece) {
    double p = 0;
    double q = 0;
    for (int unit = 0; unit < 4; ++unit) {
      if (kEnds[unit][0] <= piece && piece < kEnds[unit][1]) {
        const Arc arc = arc_of(corners, unit);
        p -= weight_of(arc, unit) * std::cos(arc.center);
        q += weight_of(arc, unit) * std::sin(arc.center);
      }
    }
    const double peak = std::remainder(std::atan2(p, q), std::numbers::pi);
    const double from = corners[piece];
    const double to = corners[piece + 1];
    for (const double angle : {from, to, std::clamp(peak, from, to)}) {
      most = std::max(most, std::abs(p * std::sin(angle) + q * std::cos(angle)));
    }
  }
  return most;
}

Corners inset_corners(double inset) {
  return {-kHalfSpan, inset - kHalfSpan, kHalfSpan - inset, kHalfSpan};
}

/// The widest inset, the paper's eta, that reaches the ratio along chords as well as arcs.
Corners corners_for(double ratio) {
  // F is 0 outside the span, and within it no arc is longer than its chord by more than this.
  const double arc_per_chord = kHalfSpan / std::sin(kHalfSpan);
  const double allowed = 1 / (ratio * (1 + kRatioMargin) * arc_per_chord);
  double reaches = kLeastInset;
  double misses = 0.9 * kHalfSpan;
  for (int step = 0; step < 50; ++step) {
    const double middle = (reaches + misses) / 2;
    (steepest(inset_corners(middle)) <= allowed ? reaches : misses) = middle;
  }
  return inset_corners(reaches);
}

}  // namespace
}  // namespace circle

Construction construct_circle(const CircleOptions& options) {
  require(options.jump >= 1e-100 && options.jump <= 1e100,
          "`jump` is {}, but must be from 1e-100 to 1e100", options.jump);
  const double ratio = options.ratio.value_or(1);
  require(ratio >= 1 && ratio <= circle::kMostRatio, "`ratio` is {}, but must be from 1 to {:g}",
          ratio, circle::kMostRatio);
  const circle::Corners corners =
      options.ratio ? circle::corners_for(ratio) : circle::kPaperCorners;
  Construction built{.kind = Construction::Kind::circle,
                     .network = sampling::blank_network(4, 2),
                     .domain = Domain::sphere(),
                     .coefficient = options.jump,
                     .slope = options.jump * circle::steepest(corners)};
  for (int unit = 0; unit < 4; ++unit) {
    const Arc arc = circle::arc_of(corners, unit);
    built.arcs.push_back(arc);
    built.network.hidden_weight(unit, 0) = std::cos(arc.center);
    built.network.hidden_weight(unit, 1) = std::sin(arc.center);
    built.network.hidden_bias[unit] = -std::cos(arc.half_width);
    built.network.output_weight(0, unit) = options.jump * circle::weight_of(arc, unit);
  }
  return built;
}

}  // namespace kinkbound
