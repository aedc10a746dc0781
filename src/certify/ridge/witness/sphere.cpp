#include "certify/ridge/witness/sphere.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// Room for the pair, between a point and the walls of its cell.
constexpr double kWallMargin = 3e-8;
constexpr int kSlides = 4;

// The points center + cos(angle) * radial + sin(angle) * tangent.
struct Circle {
  Vector center;
  Vector radial;
  Vector tangent;
};

// The least angle at which height + along * (cos - 1) + across * sin falls to 0, for height >= 0.
double angle_to_zero(double height, double along, double across) {
  // A quadratic in tan(angle / 2).
  const double discriminant = across * across - height * (height - 2 * along);
  if (discriminant < 0) {
    return kEndless;
  }
  const double root = std::sqrt(discriminant);
  return across > 0 ? 2 * std::atan2(root + across, 2 * along - height)
                    : 2 * std::atan2(height, root - across);
}

// Lowers `angle` to where the circle meets a wall, and returns that wall's ridge, or -1.
Index first_wall(const Terrain& terrain, const Vector& x, const Circle& circle,
                 const std::vector<bool>& held, double& angle) {
  const Vector z = times_rows(terrain.form, x);
  const Vector along = times_rows(terrain.form, circle.radial);
  const Vector across = times_rows(terrain.form, circle.tangent);
  Index wall = -1;
  for (const Kink& kink : terrain.kinks) {
    const Index j = kink.ridge;
    if (held[j] || !kink.sharp) {
      continue;
    }
    const double side = z[j] > kink.threshold ? 1 : -1;
    const double height = std::abs(z[j] - kink.threshold) - kWallMargin * terrain.row_lengths[j];
    const double reached = angle_to_zero(std::max(height, 0.0), side * along[j], side * across[j]);
    if (reached < angle) {
      angle = reached;
      wall = j;
    }
  }
  return wall;
}

Vector without(const std::vector<Vector>& basis, Vector vector) {
  for (const Vector& unit : basis) {
    vector -= unit.dot(vector) * unit;
  }
  return vector;
}

// Lowers <gradient, x> towards 0, and keeps to each wall that it meets.
Vector slide_once(const Terrain& terrain, Vector x, const Vector& gradient, int walls) {
  std::vector<Vector> normals;
  std::vector<bool> held(terrain.form.size());
  for (int met = 0; met <= walls; ++met) {
    Circle circle;
    circle.radial = without(normals, x);
    circle.center = x - circle.radial;
    const Vector outwards = steepest(circle.radial);
    const Vector downhill = without(normals, gradient.dot(outwards) * outwards - gradient);
    if (!(length(downhill) > 1e-9 * length(gradient))) {
      break;
    }
    circle.tangent = length(circle.radial) * steepest(downhill);
    const double along = gradient.dot(circle.radial);
    const double across = gradient.dot(circle.tangent);
    double angle = std::min(std::atan2(-across, -along),
                            angle_to_zero(std::max(gradient.dot(x), 0.0), along, across));
    const Index wall = first_wall(terrain, x, circle, held, angle);
    x = circle.center + std::cos(angle) * circle.radial + std::sin(angle) * circle.tangent;
    if (wall < 0) {
      break;
    }
    held[wall] = true;
    normals.push_back(steepest(without(normals, without(normals, terrain.form.rows.row(wall)))));
  }
  return terrain.region.nearest(x);
}

// The slope of a chord, and its gradient with respect to both ends.
double chord_gradient(const Terrain& terrain, const Witness& chord, Witness& gradient) {
  const Vector delta = chord.y - chord.x;
  const Vector from = times_rows(terrain.form, chord.x);
  const Vector to = times_rows(terrain.form, chord.y);
  Vector means(from.size());
  for (Index j = 0; j < from.size(); ++j) {
    means[j] = mean_slope(terrain, j, from[j], to[j] - from[j]);
  }
  const Vector change = terrain.push_forward(means, delta);
  const Vector p = steepest(change);
  const double slope = length(change) / length(delta);
  const Vector pull = slope * steepest(delta);
  gradient.x = pull - terrain.pull_back(terrain.slopes(from), p);
  gradient.y = terrain.pull_back(terrain.slopes(to), p) - pull;
  gradient.x -= gradient.x.dot(chord.x) * chord.x;
  gradient.y -= gradient.y.dot(chord.y) * chord.y;
  return slope;
}

}  // namespace

void slide_on_sphere(const Terrain& terrain, Spot& spot, int walls) {
  // A fresh start lets go of walls that no longer hold the point back.
  for (int slide = 0; slide < kSlides; ++slide) {
    Vector gradient = terrain.pull_back(spot.slopes, spot.p);
    gradient *= std::copysign(1.0, gradient.dot(spot.x));
    Spot moved = spot_at(terrain, slide_once(terrain, spot.x, gradient, walls), spot.p);
    if (!(moved.value > spot.value * (1 + 1e-12))) {
      break;
    }
    spot = std::move(moved);
  }
}

SteepPair climb_chord(const Terrain& terrain, const Spot& spot, double half_angle, int steps) {
  const Vector middle = std::cos(half_angle) * spot.x;
  const Vector half = std::sin(half_angle) * spot.q;
  Witness chord{terrain.region.nearest(middle - half), terrain.region.nearest(middle + half)};
  Witness velocity{Vector::Zero(half.size()), Vector::Zero(half.size())};
  Witness gradient;
  SteepPair best{chord};
  for (int step = 0; step < steps; ++step) {
    const double slope = chord_gradient(terrain, chord, gradient);
    if (slope > best.slope) {
      best = {chord, slope};
    }
    const double size = std::hypot(length(gradient.x), length(gradient.y));
    if (!(size > 0)) {
      break;
    }
    const double stride = 0.1 * length(chord.y - chord.x) * std::pow(0.003, 1.0 * step / steps);
    velocity.x = 0.8 * velocity.x + stride / size * gradient.x;
    velocity.y = 0.8 * velocity.y + stride / size * gradient.y;
    chord = {terrain.region.nearest(chord.x + velocity.x),
             terrain.region.nearest(chord.y + velocity.y)};
  }
  best.slope = pair_slope(terrain, best.points);
  return best;
}

}  // namespace kinkbound::witness
