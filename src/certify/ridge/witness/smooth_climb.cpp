#include "certify/ridge/witness/smooth_climb.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "certify/vectors.hpp"

namespace kinkbound::witness {
namespace {

// The gradient in x of <p, J(x) q>, for the q that is best at x.
Vector smooth_gradient(const SearchProblem& problem, const Candidate& candidate) {
  Vector weights = problem.ridge_worth(candidate.p, candidate.q);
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
