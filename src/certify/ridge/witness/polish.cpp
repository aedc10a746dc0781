#include "certify/ridge/witness/polish.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// How far a probe strays from the sphere along a tangent.
constexpr double kTangentProbe = 1e-7;
constexpr int kClimbStepsPerDirection = 20;

// What a unit of slope on each ridge adds to <p, J q>.
Vector ridge_worth(const Terrain& terrain, const Vector& p, const Vector& q) {
  return times(terrain.form.outputs, p).cwiseProduct(times_rows(terrain.form, q));
}

struct Stop {
  double step = 0;
  double value = 0;
};

// The middle of the piece of a line on which |<p, J q>| is greatest. `start` has that product, with
// its sign, for its value. Pieces within rounding of empty do not count.
Stop best_on_line(const Terrain& terrain, const Spot& start, const Vector& worth,
                  const Vector& direction, Span span) {
  const Vector rates = times_rows(terrain.form, direction);
  std::vector<Stop> crossings;
  crossings.reserve(terrain.kinks.size() + 1);
  double value = start.value;
  for (const Kink& kink : terrain.kinks) {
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
  const auto beyond = [&](double step) { return std::max(terrain.scale, std::abs(step)) + place; };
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
std::vector<Index> tempting_ridges(const Terrain& terrain, const Spot& spot, const Vector& worth) {
  std::vector<std::pair<double, Index>> ranked;
  for (const Kink& kink : terrain.kinks) {
    const double height = spot.z[kink.ridge] - kink.threshold;
    const double gain = (height > 0 ? -1 : 1) * kink.jump * worth[kink.ridge];
    if (gain > 0 && kink.sharp) {
      ranked.emplace_back(std::abs(height) / terrain.row_lengths[kink.ridge] / gain, kink.ridge);
    }
  }
  std::ranges::sort(ranked);
  std::vector<Index> ridges(ranked.size());
  std::ranges::transform(ranked, ridges.begin(), [](const auto& entry) { return entry.second; });
  return ridges;
}

bool cross_one_kink(const Terrain& terrain, Spot& spot, int& lines) {
  const Vector worth = ridge_worth(terrain, spot.p, spot.q);
  for (const Index ridge : tempting_ridges(terrain, spot, worth)) {
    if (lines-- <= 0) {
      break;
    }
    const Vector normal = steepest(terrain.form.rows.row(ridge));
    const Stop stop =
        best_on_line(terrain, spot, worth, normal, terrain.region.span(spot.x, normal));
    if (stop.value > spot.value * (1 + 1e-12)) {
      Spot moved = spot_at(terrain, terrain.region.nearest(spot.x + stop.step * normal), spot.p);
      if (moved.value > spot.value) {
        spot = std::move(moved);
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
Line line_across(const Terrain& terrain, const Kink& kink, const Vector& near) {
  const Region& region = terrain.region;
  const Vector row = terrain.form.rows.row(kink.ridge);
  const Vector normal = steepest(row);
  if (region.sphere()) {
    const double height = std::clamp(kink.threshold / terrain.row_lengths[kink.ridge], -1.0, 1.0);
    const double width = std::sqrt(1 - height * height);
    const Vector aside = steepest(near - near.dot(normal) * normal);
    return {height * normal + width * aside,
            width * normal - height * aside,
            {-kTangentProbe, kTangentProbe}};
  }
  const double rise = kink.threshold - row.dot(near);
  Vector point = near + rise / terrain.row_lengths[kink.ridge] * normal;
  Vector direction = normal;
  if (!region.contains(point)) {
    direction = steepest(region.center() + std::copysign(1.0, rise) * region.towards(row) - near);
    point = region.nearest(near + rise / row.dot(direction) * direction);
  }
  const Span span = region.span(point, direction);
  return {std::move(point), std::move(direction), span};
}

// The gradient in x of <p, J(x) q>, for the q that is best at x.
Vector smooth_gradient(const Terrain& terrain, const Spot& spot) {
  Vector weights = ridge_worth(terrain, spot.p, spot.q);
  for (Index j = 0; j < weights.size(); ++j) {
    const double step = 1e-5 / std::abs(terrain.form.ridges[j].gain);
    weights[j] *=
        terrain.is_smooth(j)
            ? (terrain.slope(j, spot.z[j] + step) - terrain.slope(j, spot.z[j] - step)) / (2 * step)
            : 0;
  }
  Vector gradient = combine_rows(terrain.form, weights);
  if (terrain.region.sphere()) {
    gradient -= terrain.pull_back(spot.slopes, spot.p).dot(spot.x) * spot.q;
    gradient -= gradient.dot(spot.x) * spot.x;
  }
  return gradient;
}

Spot spot_for_output(const Terrain& terrain, Vector x, const Vector& p) {
  Spot spot;
  spot.x = std::move(x);
  spot.z = times_rows(terrain.form, spot.x);
  spot.slopes = terrain.slopes(spot.z);
  spot.p = p;
  Vector gradient = terrain.pull_back(spot.slopes, p);
  if (terrain.region.sphere()) {
    gradient -= gradient.dot(spot.x) * spot.x;
  }
  spot.q = steepest(gradient, terrain.norm);
  spot.value = spot.q.dot(gradient);
  return spot;
}

// Barzilai-Borwein steps with p held. `rate` is carried from call to call.
void climb_for_output(const Terrain& terrain, Spot& spot, int steps, double& rate) {
  Vector gradient = smooth_gradient(terrain, spot);
  for (int step = 0; step < steps; ++step) {
    Spot next = spot_for_output(terrain, terrain.region.nearest(spot.x + rate * gradient), spot.p);
    if (!(next.value > spot.value && next.x.allFinite())) {
      rate /= 4;
      continue;
    }
    Vector next_gradient = smooth_gradient(terrain, next);
    const double bend = (next.x - spot.x).dot(gradient - next_gradient);
    rate = bend > 0 ? std::min((next.x - spot.x).squaredNorm() / bend, 100 * rate) : 4 * rate;
    spot = std::move(next);
    gradient = std::move(next_gradient);
  }
}

}  // namespace

void cross_kinks(const Terrain& terrain, Spot& spot, int lines) {
  while (lines > 0 && cross_one_kink(terrain, spot, lines)) {
  }
}

Vector probe_kink(const Terrain& terrain, const Kink& kink, const Vector& near) {
  const Line line = line_across(terrain, kink, near);
  Spot start;
  start.x = line.point;
  start.z = times_rows(terrain.form, start.x);
  const Vector p = steepest(terrain.form.outputs.row(kink.ridge), dual(terrain.norm));
  const Vector q = terrain.region.sphere()
                       ? line.direction
                       : steepest(terrain.form.rows.row(kink.ridge), terrain.norm);
  start.value = p.dot(terrain.push_forward(terrain.slopes(start.z), q));
  const Stop stop =
      best_on_line(terrain, start, ridge_worth(terrain, p, q), line.direction, line.span);
  return terrain.region.nearest(line.point + stop.step * line.direction);
}

Vector probe_overlap(const Terrain& terrain, const Kink& kink, const Vector& anywhere) {
  const Region& region = terrain.region;
  const Vector at_center = times_rows(terrain.form, region.center());
  const Vector normal = steepest(terrain.form.rows.row(kink.ridge));
  const Vector overlaps = times_rows(terrain.form, normal);
  const Vector along_p =
      times(terrain.form.outputs, steepest(terrain.form.outputs.row(kink.ridge)));
  // A kink's signed distance from the centre, in radii, and what crossing it outwards adds to the
  // gradient, in unit normals.
  const auto describe = [&](const Kink& some) {
    const double size = terrain.row_lengths[some.ridge];
    const double height = (some.threshold - at_center[some.ridge]) / (size * region.reach()[0]);
    const double side = std::copysign(1.0, height);
    return std::pair(height + side * kTangentProbe, side * some.jump * along_p[some.ridge] * size);
  };
  const auto [height, pull] = describe(kink);
  const Kink* partner = nullptr;
  double best = 0;
  double aside = 0;
  for (const Kink& other : terrain.kinks) {
    const auto [other_height, other_pull] = describe(other);
    const double cosine = overlaps[other.ridge] / terrain.row_lengths[other.ridge];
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
  const Vector second = steepest(terrain.form.rows.row(partner->ridge).transpose() -
                                 overlaps[partner->ridge] * normal);
  Vector point = height * normal + aside * second;
  if (region.sphere()) {
    const Vector rest = anywhere - anywhere.dot(normal) * normal - anywhere.dot(second) * second;
    point += std::sqrt(1 - point.squaredNorm()) * steepest(rest);
  }
  return region.nearest(region.center() + region.reach()[0] * point);
}

void climb_smooth(const Terrain& terrain, Spot& spot, int steps) {
  const double room = terrain.region.bounded() ? length(terrain.region.reach()) : kEndless;
  double rate = 0.1 * std::min(terrain.scale, room) / length(smooth_gradient(terrain, spot));
  for (; steps > 0 && std::isfinite(rate); steps -= kClimbStepsPerDirection) {
    const double before = spot.value;
    climb_for_output(terrain, spot, std::min(steps, kClimbStepsPerDirection), rate);
    spot = spot_at(terrain, spot.x, spot.p);
    if (!(spot.value > before * (1 + 1e-10))) {
      break;
    }
  }
}

}  // namespace kinkbound::witness
