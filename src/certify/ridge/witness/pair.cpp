#include "certify/ridge/witness/pair.hpp"

#include <algorithm>
#include <cmath>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// Rounding turns a pair that is this long, relative to its place, by about 1e-11.
constexpr double kRoomyPair = 1e-5;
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
double change_error(const SearchProblem& problem, Index ridge, double z, double step, double blur) {
  const Ridge& profile = problem.form.ridges[ridge];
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

// The steps along `direction` that stay in the domain and on the sides of the kinks that
// `candidate` is on.
Span cell_span(const SearchProblem& problem, const Candidate& candidate, const Vector& direction) {
  Span span = problem.region.span(candidate.x, direction);
  const Vector rates = times_rows(problem.form, direction);
  for (const Kink& kink : problem.kinks) {
    const double rate = rates[kink.ridge];
    if (rate == 0 || !kink.sharp) {
      continue;
    }
    const double step = (kink.threshold - candidate.z[kink.ridge]) / rate;
    if ((candidate.z[kink.ridge] > kink.threshold) == (rate > 0)) {
      span.low = std::max(span.low, step);
    } else {
      span.high = std::min(span.high, step);
    }
  }
  const double far = std::max(problem.scale, length(candidate.x)) / length(direction);
  return {std::max(span.low, -far), std::min(span.high, far)};
}

// Points away from the nearest kinks.
Vector away_from_kinks(const SearchProblem& problem, const Candidate& candidate) {
  Vector weights = Vector::Zero(candidate.z.size());
  const double least = kEpsilon * (problem.scale + length(candidate.x));
  for (const Kink& kink : problem.kinks) {
    const double height = candidate.z[kink.ridge] - kink.threshold;
    if (kink.sharp) {
      weights[kink.ridge] += (height > 0 ? 1 : -1) / (std::abs(height) + least);
    }
  }
  return steepest(combine_rows(problem.form, weights));
}

void move_inwards(const SearchProblem& problem, Candidate& candidate, bool from_boundary) {
  const Vector direction = from_boundary ? steepest(problem.region.center() - candidate.x)
                                         : away_from_kinks(problem, candidate);
  const Span span = cell_span(problem, candidate, direction);
  // With smooth ridges, moving far would lose the slope.
  const double limit = problem.any_smooth ? kRoomyPair * length(candidate.x) : kEndless;
  candidate.x += std::clamp((span.low + span.high) / 2, 0.0, limit) * direction;
  candidate.z = times_rows(problem.form, candidate.x);
}

SteepPair pair_on_line(const SearchProblem& problem, const Candidate& candidate, Span span) {
  SteepPair pair{{problem.region.nearest(candidate.x + span.low * candidate.q),
                  problem.region.nearest(candidate.x + span.high * candidate.q)}};
  pair.slope = pair_slope(problem, pair.points);
  return pair;
}

// Where the slope varies within a cell, a short pair loses to rounding and a long one to curvature.
SteepPair best_length(const SearchProblem& problem, const Candidate& candidate, Span span) {
  SteepPair best;
  double half = std::max(-span.low, span.high);
  for (int rung = 0; rung < tuning::kPairLengths && best.slope < candidate.value * (1 - 1e-9);
       ++rung) {
    SteepPair pair = pair_on_line(problem, candidate,
                                  {std::max(tuning::kPairReach * span.low, -half),
                                   std::min(tuning::kPairReach * span.high, half)});
    half /= tuning::kPairShrinkage;
    if (pair.slope >= best.slope) {
      best = std::move(pair);
    } else if (best.slope > tuning::kGoodPair * candidate.value ||
               half < 1e-13 * length(candidate.x)) {
      break;
    }
  }
  return best;
}

SteepPair pair_in_place(const SearchProblem& problem, const Candidate& candidate, Span span) {
  if (problem.any_smooth || problem.region.sphere()) {
    return best_length(problem, candidate, span);
  }
  const double margin = (span.high - span.low) / 16;
  return pair_on_line(problem, candidate, {span.low + margin, span.high - margin});
}

}  // namespace

double mean_slope(const SearchProblem& problem, Index ridge, double z, double step) {
  const Ridge& profile = problem.form.ridges[ridge];
  if (profile.smooth) {
    return smooth_mean_slope(profile, *profile.smooth, z, step);
  }
  if (step == 0) {
    return problem.slope(ridge, z);
  }
  // Each piece's share of the step; within one piece these are exactly 0 and 1.
  double mean = 0;
  double before = step > 0 ? 0 : 1;
  std::size_t piece = 0;
  for (const Kink& kink : problem.kinks_of(ridge)) {
    const double share = std::clamp((kink.threshold - z) / step, 0.0, 1.0);
    mean += profile.slopes[piece++] * std::abs(share - before);
    before = share;
  }
  return mean + profile.slopes[piece] * (step > 0 ? 1 - before : before);
}

double pair_slope(const SearchProblem& problem, const Witness& points) {
  const RidgeForm& form = problem.form;
  if (!problem.region.contains(points.x) || !problem.region.contains(points.y)) {
    return 0;
  }
  const Vector delta = points.y - points.x;
  const Vector z = times_rows(form, points.x);
  Vector changes = times_rows(form, delta);
  const double chord = length(delta);
  const double blur = 2 * kEpsilon * (length(points.x) + chord);
  // Points of the sphere are off it by their rounding.
  const double drift = 4 * kEpsilon * (problem.region.sphere() ? 1 : chord);
  double error = drift * form.skip.norm();
  for (Index j = 0; j < form.size(); ++j) {
    const double step = changes[j];
    const double mean = mean_slope(problem, j, z[j], step);
    changes[j] *= mean;
    error += problem.output_lengths[j] *
             (change_error(problem, j, z[j], step, blur * problem.row_lengths[j]) +
              drift * std::abs(mean) * problem.row_lengths[j]);
  }
  Vector change = combine(form.outputs, changes);
  if (form.skip.size() > 0) {
    change += times(form.skip, delta);
  }
  const bool geodesic = problem.region.sphere() && problem.metric == Metric::geodesic;
  const double distance =
      geodesic ? 2 * std::atan2(chord, length(points.x + points.y)) : length(delta, problem.norm);
  const double slope = (length(change, problem.norm) - error) / distance;
  return std::isfinite(slope) ? std::max(slope, 0.0) : 0;
}

SteepPair pair_around(const SearchProblem& problem, const Candidate& candidate) {
  Span span = cell_span(problem, candidate, candidate.q);
  const auto cramped = [&] { return span.high - span.low <= kRoomyPair * length(candidate.x); };
  SteepPair best = pair_in_place(problem, candidate, span);
  if (problem.region.sphere() || !cramped()) {
    return best;
  }
  Candidate inner = candidate;
  const int steps = problem.any_smooth ? 2 : tuning::kCenteringSteps;
  for (int step = 0; step < steps && cramped(); ++step) {
    move_inwards(problem, inner, problem.region.bounded() && step % 3 == 0);
    span = cell_span(problem, inner, inner.q);
  }
  SteepPair moved = pair_in_place(problem, inner, span);
  return moved.slope > best.slope ? moved : best;
}

}  // namespace kinkbound::witness
