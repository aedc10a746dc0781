#include "certify/ridge/witness/sphere.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// Room for the pair, between a point and the walls of its cell.
constexpr double kWallMargin = 3e-8;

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
Index first_wall(const SearchProblem& problem, const Vector& x, const Circle& circle,
                 const std::vector<bool>& held, double& angle) {
  const Vector z = times_rows(problem.form, x);
  const Vector along = times_rows(problem.form, circle.radial);
  const Vector across = times_rows(problem.form, circle.tangent);
  Index wall = -1;
  for (const Kink& kink : problem.kinks) {
    const Index j = kink.ridge;
    if (held[j] || !kink.sharp) {
      continue;
    }
    const double side = z[j] > kink.threshold ? 1 : -1;
    const double height = std::abs(z[j] - kink.threshold) - kWallMargin * problem.row_lengths[j];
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
Vector slide_once(const SearchProblem& problem, Vector x, const Vector& gradient, int walls) {
  std::vector<Vector> normals;
  std::vector<bool> held(problem.form.size());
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
    const Index wall = first_wall(problem, x, circle, held, angle);
    x = circle.center + std::cos(angle) * circle.radial + std::sin(angle) * circle.tangent;
    if (wall < 0) {
      break;
    }
    held[wall] = true;
    normals.push_back(steepest(without(normals, without(normals, problem.form.rows.row(wall)))));
  }
  return problem.region.nearest(x);
}

// The slope of a chord, and its gradient with respect to both ends.
double chord_gradient(const SearchProblem& problem, const Witness& chord, Witness& gradient) {
  const Vector delta = chord.y - chord.x;
  const Vector from = times_rows(problem.form, chord.x);
  const Vector to = times_rows(problem.form, chord.y);
  Vector means(from.size());
  for (Index j = 0; j < from.size(); ++j) {
    means[j] = mean_slope(problem, j, from[j], to[j] - from[j]);
  }
  const Vector change = problem.push_forward(means, delta);
  const Vector p = steepest(change);
  const double slope = length(change) / length(delta);
  const Vector pull = slope * steepest(delta);
  gradient.x = pull - problem.pull_back(problem.slopes(from), p);
  gradient.y = problem.pull_back(problem.slopes(to), p) - pull;
  gradient.x -= gradient.x.dot(chord.x) * chord.x;
  gradient.y -= gradient.y.dot(chord.y) * chord.y;
  return slope;
}

}  // namespace

void slide_on_sphere(const SearchProblem& problem, Candidate& candidate, int walls) {
  // A fresh start lets go of walls that no longer hold the point back.
  for (int slide = 0; slide < tuning::kSlides; ++slide) {
    Vector gradient = problem.pull_back(candidate.slopes, candidate.p);
    gradient *= std::copysign(1.0, gradient.dot(candidate.x));
    Candidate moved =
        candidate_at(problem, slide_once(problem, candidate.x, gradient, walls), candidate.p);
    if (!(moved.value > candidate.value * tuning::kPolishGain)) {
      break;
    }
    candidate = std::move(moved);
  }
}

SteepPair climb_chord(const SearchProblem& problem, const Candidate& candidate, double half_angle,
                      int steps) {
  const Vector middle = std::cos(half_angle) * candidate.x;
  const Vector half = std::sin(half_angle) * candidate.q;
  Witness chord{problem.region.nearest(middle - half), problem.region.nearest(middle + half)};
  Witness velocity{Vector::Zero(half.size()), Vector::Zero(half.size())};
  Witness gradient;
  SteepPair best{chord};
  for (int step = 0; step < steps; ++step) {
    const double slope = chord_gradient(problem, chord, gradient);
    if (slope > best.slope) {
      best = {chord, slope};
    }
    const double size = std::hypot(length(gradient.x), length(gradient.y));
    if (!(size > 0)) {
      break;
    }
    const double stride = 0.1 * length(chord.y - chord.x) * std::pow(0.003, 1.0 * step / steps);
    velocity.x = tuning::kChordMomentum * velocity.x + stride / size * gradient.x;
    velocity.y = tuning::kChordMomentum * velocity.y + stride / size * gradient.y;
    chord = {problem.region.nearest(chord.x + velocity.x),
             problem.region.nearest(chord.y + velocity.y)};
  }
  best.slope = pair_slope(problem, best.points);
  return best;
}

}  // namespace kinkbound::witness
