#include "certify/ridge/witness/polish.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// How far a probe strays from the sphere along a tangent.
constexpr double kTangentProbe = 1e-7;

// What a unit of slope on each ridge adds to <p, J q>.
Vector ridge_worth(const SearchProblem& problem, const Vector& p, const Vector& q) {
  return times(problem.form.outputs, p).cwiseProduct(times_rows(problem.form, q));
}

struct Stop {
  double step = 0;
  double value = 0;
};

// The middle of the piece of a line on which |<p, J q>| is greatest. `start` has that product, with
// its sign, for its value. Pieces within rounding of empty do not count.
Stop best_on_line(const SearchProblem& problem, const Candidate& start, const Vector& worth,
                  const Vector& direction, Span span) {
  const Vector rates = times_rows(problem.form, direction);
  std::vector<Stop> crossings;
  crossings.reserve(problem.kinks.size() + 1);
  double value = start.value;
  for (const Kink& kink : problem.kinks) {
    const double rate = rates[kink.ridge];
    const double step = (kink.threshold - start.z[kink.ridge]) / rate;
    if (step > span.low && step < span.high) {
      const double change = (rate > 0 ? 1 : -1) * kink.jump * worth[kink.ridge];
      crossings.push_back({step, change});
      value -= (start.z[kink.ridge] > kink.threshold) == (rate > 0) ? change : 0;
    }
  }
  if (crossings.empty()) {
    return {0, std::abs(start.value)};
  }
  std::ranges::sort(crossings, {}, &Stop::step);
  const double place = length(start.x);
  const auto beyond = [&](double step) { return std::max(problem.scale, std::abs(step)) + place; };
  const double last = crossings.back().step;
  crossings.push_back({std::min(span.high, last + beyond(last)), 0});
  double from = std::max(span.low, crossings[0].step - beyond(crossings[0].step));
  Stop best;
  for (const Stop& to : crossings) {
    const bool wide = to.step - from > 32 * kEpsilon * (place + std::abs(from));
    if (wide && std::abs(value) > best.value) {
      best = {(from + to.step) / 2, std::abs(value)};
    }
    from = to.step;
    value += to.value;
  }
  return best;
}

// Ridges by what crossing one of their kinks gains for the distance, best first.
std::vector<Index> tempting_ridges(const SearchProblem& problem, const Candidate& candidate,
                                   const Vector& worth) {
  std::vector<std::pair<double, Index>> ranked;
  for (const Kink& kink : problem.kinks) {
    const double height = candidate.z[kink.ridge] - kink.threshold;
    const double gain = (height > 0 ? -1 : 1) * kink.jump * worth[kink.ridge];
    if (gain > 0 && kink.sharp) {
      ranked.emplace_back(std::abs(height) / problem.row_lengths[kink.ridge] / gain, kink.ridge);
    }
  }
  std::ranges::sort(ranked);
  std::vector<Index> ridges(ranked.size());
  std::ranges::transform(ranked, ridges.begin(), [](const auto& entry) { return entry.second; });
  return ridges;
}

bool cross_one_kink(const SearchProblem& problem, Candidate& candidate, int& lines) {
  const Vector worth = ridge_worth(problem, candidate.p, candidate.q);
  for (const Index ridge : tempting_ridges(problem, candidate, worth)) {
    if (lines-- <= 0) {
      break;
    }
    const Vector normal = steepest(problem.form.rows.row(ridge));
    const Stop stop =
        best_on_line(problem, candidate, worth, normal, problem.region.span(candidate.x, normal));
    if (stop.value > candidate.value * tuning::kPolishGain) {
      Candidate moved = candidate_at(
          problem, problem.region.nearest(candidate.x + stop.step * normal), candidate.p);
      if (moved.value > candidate.value) {
        candidate = std::move(moved);
        return true;
      }
    }
  }
  return false;
}

struct Line {
  Vector point;
  Vector direction;
  Span span;
};

// A line whose step 0 is on the kink, in the domain.
Line line_across(const SearchProblem& problem, const Kink& kink, const Vector& near) {
  const FeasibleSet& region = problem.region;
  const Vector row = problem.form.rows.row(kink.ridge);
  const Vector normal = steepest(row);
  if (region.sphere()) {
    const double height = std::clamp(kink.threshold / problem.row_lengths[kink.ridge], -1.0, 1.0);
    const double width = std::sqrt(1 - height * height);
    const Vector aside = steepest(near - near.dot(normal) * normal);
    return {height * normal + width * aside,
            width * normal - height * aside,
            {-kTangentProbe, kTangentProbe}};
  }
  const double rise = kink.threshold - row.dot(near);
  Vector point = near + rise / problem.row_lengths[kink.ridge] * normal;
  Vector direction = normal;
  if (!region.contains(point)) {
    direction = steepest(region.center() + std::copysign(1.0, rise) * region.towards(row) - near);
    point = region.nearest(near + rise / row.dot(direction) * direction);
  }
  const Span span = region.span(point, direction);
  return {std::move(point), std::move(direction), span};
}

// The gradient in x of <p, J(x) q>, for the q that is best at x.
Vector smooth_gradient(const SearchProblem& problem, const Candidate& candidate) {
  Vector weights = ridge_worth(problem, candidate.p, candidate.q);
  for (Index j = 0; j < weights.size(); ++j) {
    const double step = 1e-5 / std::abs(problem.form.ridges[j].gain);
    weights[j] *=
        problem.is_smooth(j)
            ? (problem.slope(j, candidate.z[j] + step) - problem.slope(j, candidate.z[j] - step)) /
                  (2 * step)
            : 0;
  }
  Vector gradient = combine_rows(problem.form, weights);
  if (problem.region.sphere()) {
    gradient -= problem.pull_back(candidate.slopes, candidate.p).dot(candidate.x) * candidate.q;
    gradient -= gradient.dot(candidate.x) * candidate.x;
  }
  return gradient;
}

Candidate candidate_for_output(const SearchProblem& problem, Vector x, const Vector& p) {
  Candidate candidate;
  candidate.x = std::move(x);
  candidate.z = times_rows(problem.form, candidate.x);
  candidate.slopes = problem.slopes(candidate.z);
  candidate.p = p;
  Vector gradient = problem.pull_back(candidate.slopes, p);
  if (problem.region.sphere()) {
    gradient -= gradient.dot(candidate.x) * candidate.x;
  }
  candidate.q = steepest(gradient, problem.norm);
  candidate.value = candidate.q.dot(gradient);
  return candidate;
}

// Barzilai-Borwein steps with p held. `rate` is carried from call to call.
void climb_for_output(const SearchProblem& problem, Candidate& candidate, int steps, double& rate) {
  Vector gradient = smooth_gradient(problem, candidate);
  for (int step = 0; step < steps; ++step) {
    Candidate next = candidate_for_output(
        problem, problem.region.nearest(candidate.x + rate * gradient), candidate.p);
    if (!(next.value > candidate.value && next.x.allFinite())) {
      rate /= tuning::kRateChange;
      continue;
    }
    Vector next_gradient = smooth_gradient(problem, next);
    const double bend = (next.x - candidate.x).dot(gradient - next_gradient);
    rate = bend > 0 ? std::min((next.x - candidate.x).squaredNorm() / bend,
                               tuning::kMostRateGrowth * rate)
                    : tuning::kRateChange * rate;
    candidate = std::move(next);
    gradient = std::move(next_gradient);
  }
}

}  // namespace

void cross_kinks(const SearchProblem& problem, Candidate& candidate, int lines) {
  while (lines > 0 && cross_one_kink(problem, candidate, lines)) {
  }
}

Vector probe_kink(const SearchProblem& problem, const Kink& kink, const Vector& near) {
  const Line line = line_across(problem, kink, near);
  Candidate start;
  start.x = line.point;
  start.z = times_rows(problem.form, start.x);
  const Vector p = steepest(problem.form.outputs.row(kink.ridge), dual(problem.norm));
  const Vector q = problem.region.sphere()
                       ? line.direction
                       : steepest(problem.form.rows.row(kink.ridge), problem.norm);
  start.value = p.dot(problem.push_forward(problem.slopes(start.z), q));
  const Stop stop =
      best_on_line(problem, start, ridge_worth(problem, p, q), line.direction, line.span);
  return problem.region.nearest(line.point + stop.step * line.direction);
}

Vector probe_overlap(const SearchProblem& problem, const Kink& kink, const Vector& anywhere) {
  const FeasibleSet& region = problem.region;
  const Vector at_center = times_rows(problem.form, region.center());
  const Vector normal = steepest(problem.form.rows.row(kink.ridge));
  const Vector overlaps = times_rows(problem.form, normal);
  const Vector along_p =
      times(problem.form.outputs, steepest(problem.form.outputs.row(kink.ridge)));
  // A kink's signed distance from the centre, in radii, and what crossing it outwards adds to the
  // gradient, in unit normals.
  const auto describe = [&](const Kink& some) {
    const double size = problem.row_lengths[some.ridge];
    const double height = (some.threshold - at_center[some.ridge]) / (size * region.reach()[0]);
    const double side = std::copysign(1.0, height);
    return std::pair(height + side * kTangentProbe, side * some.jump * along_p[some.ridge] * size);
  };
  const auto [height, pull] = describe(kink);
  const Kink* partner = nullptr;
  double best = 0;
  double aside = 0;
  for (const Kink& other : problem.kinks) {
    const auto [other_height, other_pull] = describe(other);
    const double cosine = overlaps[other.ridge] / problem.row_lengths[other.ridge];
    const double across = (other_height - cosine * height) / std::sqrt(1 - cosine * cosine);
    const double radial = region.sphere() ? pull * height + other_pull * other_height : 0;
    const double square = other_pull * (other_pull + 2 * cosine * pull) - radial * radial;
    if (height * height + across * across < 1 && (partner == nullptr || square > best)) {
      partner = &other;
      best = square;
      aside = across;
    }
  }
  if (partner == nullptr) {
    return {};
  }
  const Vector second = steepest(problem.form.rows.row(partner->ridge).transpose() -
                                 overlaps[partner->ridge] * normal);
  Vector point = height * normal + aside * second;
  if (region.sphere()) {
    const Vector rest = anywhere - anywhere.dot(normal) * normal - anywhere.dot(second) * second;
    point += std::sqrt(1 - point.squaredNorm()) * steepest(rest);
  }
  return region.nearest(region.center() + region.reach()[0] * point);
}

void climb_smooth(const SearchProblem& problem, Candidate& candidate, int steps) {
  const double room = problem.region.bounded() ? length(problem.region.reach()) : kEndless;
  double rate = tuning::kFirstClimbStep * std::min(problem.scale, room) /
                length(smooth_gradient(problem, candidate));
  for (; steps > 0 && std::isfinite(rate); steps -= tuning::kClimbStepsPerDirection) {
    const double before = candidate.value;
    climb_for_output(problem, candidate, std::min(steps, tuning::kClimbStepsPerDirection), rate);
    candidate = candidate_at(problem, candidate.x, candidate.p);
    if (!(candidate.value > before * (1 + 1e-10))) {
      break;
    }
  }
}

}  // namespace kinkbound::witness
