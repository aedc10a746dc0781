#include "certify/ridge/witness/pair.hpp"

#include <algorithm>
#include <cmath>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// Rounding turns a pair that is this long, relative to its place, by about 1e-11.
constexpr double kRoomyPair = 1e-5;
constexpr int kCenteringSteps = 12;
// In an activation's own units: under this a difference of values cancels, and Simpson's rule is
// exact to rounding.
constexpr double kShortStep = 1e-3;

double smooth_mean_slope(const Ridge& ridge, const Activation& activation, double z, double step) {
  const double from = ridge.gain * z + ridge.bias.near;
  const double to = from + ridge.gain * step;
  // The slope of ELU has a corner at 0.
  const bool over_corner = activation.kind() == Activation::Kind::elu && (from < 0) != (to < 0);
  if (std::abs(to - from) > kShortStep || over_corner) {
    return (activation(to) - activation(from)) / (to - from);
  }
  return (activation.slope(from) + 4 * activation.slope((from + to) / 2) + activation.slope(to)) /
         6;
}

// How far the change of a ridge can be off, if z is off by `blur`.
double change_error(const Terrain& terrain, Index ridge, double z, double step, double blur) {
  const Ridge& profile = terrain.form.ridges[ridge];
  if (profile.smooth) {
    const double shift = std::abs(profile.gain) * blur + profile.bias.error;
    const double middle = profile.gain * (z + step / 2) + profile.bias.near;
    const bool by_corner = profile.smooth->kind() == Activation::Kind::elu &&
                           std::abs(middle) <= std::abs(profile.gain * step) / 2 + shift;
    const double corner = by_corner ? std::abs(profile.smooth->parameter() - 1) : 0;
    return std::abs(step) * std::min(2.0, shift + 4 * kEpsilon / kShortStep) +
           corner * std::min(std::abs(step), shift / std::abs(profile.gain));
  }
  double error = 0;
  for (std::size_t k = 0; k < profile.thresholds.size(); ++k) {
    const Rounded& threshold = profile.thresholds[k];
    const double doubt = blur + std::min(threshold.error, std::abs(threshold.near) * kEpsilon);
    if (std::abs(threshold.near - (z + step / 2)) <= std::abs(step) / 2 + doubt) {
      error +=
          std::min(doubt, std::abs(step)) * std::abs(profile.slopes[k + 1] - profile.slopes[k]);
    }
  }
  return error;
}

// The steps along `direction` that stay in the domain and on the sides of the kinks that `spot`
// is on.
Span cell_span(const Terrain& terrain, const Spot& spot, const Vector& direction) {
  Span span = terrain.region.span(spot.x, direction);
  const Vector rates = times_rows(terrain.form, direction);
  for (const Kink& kink : terrain.kinks) {
    const double rate = rates[kink.ridge];
    if (rate == 0 || !kink.sharp) {
      continue;
    }
    const double step = (kink.threshold - spot.z[kink.ridge]) / rate;
    if ((spot.z[kink.ridge] > kink.threshold) == (rate > 0)) {
      span.low = std::max(span.low, step);
    } else {
      span.high = std::min(span.high, step);
    }
  }
  const double far = std::max(terrain.scale, length(spot.x)) / length(direction);
  return {std::max(span.low, -far), std::min(span.high, far)};
}

// Points away from the nearest kinks.
Vector away_from_kinks(const Terrain& terrain, const Spot& spot) {
  Vector weights = Vector::Zero(spot.z.size());
  const double least = kEpsilon * (terrain.scale + length(spot.x));
  for (const Kink& kink : terrain.kinks) {
    const double height = spot.z[kink.ridge] - kink.threshold;
    if (kink.sharp) {
      weights[kink.ridge] += (height > 0 ? 1 : -1) / (std::abs(height) + least);
    }
  }
  return steepest(combine_rows(terrain.form, weights));
}

void move_inwards(const Terrain& terrain, Spot& spot, bool from_boundary) {
  const Vector direction =
      from_boundary ? steepest(terrain.region.center() - spot.x) : away_from_kinks(terrain, spot);
  const Span span = cell_span(terrain, spot, direction);
  // With smooth ridges, moving far would lose the slope.
  const double limit = terrain.any_smooth ? kRoomyPair * length(spot.x) : kEndless;
  spot.x += std::clamp((span.low + span.high) / 2, 0.0, limit) * direction;
  spot.z = times_rows(terrain.form, spot.x);
}

SteepPair pair_on_line(const Terrain& terrain, const Spot& spot, Span span) {
  SteepPair pair{{terrain.region.nearest(spot.x + span.low * spot.q),
                  terrain.region.nearest(spot.x + span.high * spot.q)}};
  pair.slope = pair_slope(terrain, pair.points);
  return pair;
}

// Where the slope varies within a cell, a short pair loses to rounding and a long one to curvature.
SteepPair best_length(const Terrain& terrain, const Spot& spot, Span span) {
  SteepPair best;
  double half = std::max(-span.low, span.high);
  for (int rung = 0; rung < 40 && best.slope < spot.value * (1 - 1e-9); ++rung) {
    SteepPair pair = pair_on_line(
        terrain, spot, {std::max(0.9 * span.low, -half), std::min(0.9 * span.high, half)});
    half /= 8;
    if (pair.slope >= best.slope) {
      best = std::move(pair);
    } else if (best.slope > 0.999 * spot.value || half < 1e-13 * length(spot.x)) {
      break;
    }
  }
  return best;
}

SteepPair pair_in_place(const Terrain& terrain, const Spot& spot, Span span) {
  if (terrain.any_smooth || terrain.region.sphere()) {
    return best_length(terrain, spot, span);
  }
  const double margin = (span.high - span.low) / 16;
  return pair_on_line(terrain, spot, {span.low + margin, span.high - margin});
}

}  // namespace

double mean_slope(const Terrain& terrain, Index ridge, double z, double step) {
  const Ridge& profile = terrain.form.ridges[ridge];
  if (profile.smooth) {
    return smooth_mean_slope(profile, *profile.smooth, z, step);
  }
  if (step == 0) {
    return terrain.slope(ridge, z);
  }
  // Each piece's share of the step; within one piece these are exactly 0 and 1.
  double mean = 0;
  double before = step > 0 ? 0 : 1;
  std::size_t piece = 0;
  for (const Kink& kink : terrain.kinks_of(ridge)) {
    const double share = std::clamp((kink.threshold - z) / step, 0.0, 1.0);
    mean += profile.slopes[piece++] * std::abs(share - before);
    before = share;
  }
  return mean + profile.slopes[piece] * (step > 0 ? 1 - before : before);
}

double pair_slope(const Terrain& terrain, const Witness& points) {
  const RidgeForm& form = terrain.form;
  if (!terrain.region.contains(points.x) || !terrain.region.contains(points.y)) {
    return 0;
  }
  const Vector delta = points.y - points.x;
  const Vector z = times_rows(form, points.x);
  Vector changes = times_rows(form, delta);
  const double chord = length(delta);
  const double blur = 2 * kEpsilon * (length(points.x) + chord);
  // Points of the sphere are off it by their rounding.
  const double drift = 4 * kEpsilon * (terrain.region.sphere() ? 1 : chord);
  double error = drift * form.skip.norm();
  for (Index j = 0; j < form.size(); ++j) {
    const double step = changes[j];
    const double mean = mean_slope(terrain, j, z[j], step);
    changes[j] *= mean;
    error += terrain.output_lengths[j] *
             (change_error(terrain, j, z[j], step, blur * terrain.row_lengths[j]) +
              drift * std::abs(mean) * terrain.row_lengths[j]);
  }
  Vector change = combine(form.outputs, changes);
  if (form.skip.size() > 0) {
    change += times(form.skip, delta);
  }
  const bool geodesic = terrain.region.sphere() && terrain.metric == Metric::geodesic;
  const double distance =
      geodesic ? 2 * std::atan2(chord, length(points.x + points.y)) : length(delta, terrain.norm);
  const double slope = (length(change, terrain.norm) - error) / distance;
  return std::isfinite(slope) ? std::max(slope, 0.0) : 0;
}

SteepPair pair_around(const Terrain& terrain, const Spot& spot) {
  Span span = cell_span(terrain, spot, spot.q);
  const auto cramped = [&] { return span.high - span.low <= kRoomyPair * length(spot.x); };
  SteepPair best = pair_in_place(terrain, spot, span);
  if (terrain.region.sphere() || !cramped()) {
    return best;
  }
  Spot inner = spot;
  const int steps = terrain.any_smooth ? 2 : kCenteringSteps;
  for (int step = 0; step < steps && cramped(); ++step) {
    move_inwards(terrain, inner, terrain.region.bounded() && step % 3 == 0);
    span = cell_span(terrain, inner, inner.q);
  }
  SteepPair moved = pair_in_place(terrain, inner, span);
  return moved.slope > best.slope ? moved : best;
}

}  // namespace kinkbound::witness
