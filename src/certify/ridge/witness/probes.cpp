#include "certify/ridge/witness/probes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "certify/ridge/witness/jacobian_norm.hpp"
#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// How far a probe strays from the sphere along a tangent.
constexpr double kTangentProbe = 1e-7;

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

}  // namespace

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
      best_on_line(problem, start, problem.ridge_worth(p, q), line.direction, line.span);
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

}  // namespace kinkbound::witness
