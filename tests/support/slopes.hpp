// Slopes between points, in plain floating point. They estimate the constant from below.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::support {

inline double vector_norm(const Vector& v, Norm norm) {
  if (norm == Norm::l2) {
    return v.norm();
  }
  return norm == Norm::l1 ? v.cwiseAbs().sum() : v.cwiseAbs().maxCoeff();
}

inline double distance(const Question& question, const Vector& x, const Vector& y) {
  const double chord = vector_norm(x - y, question.norm);
  return question.metric == Metric::geodesic ? 2 * std::asin(std::min(chord / 2, 1.0)) : chord;
}

inline double slope_between(const Network& network, const Question& question, const Vector& x,
                            const Vector& y) {
  const Vector change =
      (evaluate(network, x.transpose()) - evaluate(network, y.transpose())).transpose();
  double rise = vector_norm(change, question.norm);
  if (question.output) {
    rise = std::abs(change[*question.output]);
  } else if (question.margin) {
    rise = std::abs(change[question.margin->first] - change[question.margin->second]);
  }
  return rise / distance(question, x, y);
}

/// The nearest point of a domain whose vectors are written out.
inline Vector pulled_into(const Domain& domain, const Vector& x) {
  if (domain.kind() == Domain::Kind::box) {
    return x.cwiseMax(domain.lower()).cwiseMin(domain.upper());
  }
  if (domain.kind() == Domain::Kind::ball) {
    const Vector offset = x - domain.center();
    return domain.center() + offset * std::min(1.0, domain.radius() / offset.norm());
  }
  return domain.kind() == Domain::Kind::sphere ? Vector(x.normalized()) : x;
}

/// The steepest of `tries` pairs: first random ones, near and far, then shifts of the best. Pairs
/// stay 1e-4 apart, so that rounding moves a slope by about 1e-10 at most.
inline double sampled_slope(Random& random, const Network& network, const Question& question,
                            int tries) {
  const auto near = [&](const Vector& x, double reach) {
    Vector step(x.size());
    random.fill_normal(step);
    return pulled_into(question.domain, x + reach * step);
  };
  double best = 0;
  Vector best_x = Vector::Zero(network.inputs());
  Vector best_y = best_x;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const double reach = std::exp2(1 - 10 * random.uniform());
    const bool fresh = attempt < tries / 2 || best == 0;
    const Vector x = fresh ? near(Vector::Zero(network.inputs()), 1.5) : near(best_x, reach);
    const Vector y = near(fresh ? x : best_y, reach);
    const double slope = (x - y).norm() > 1e-4 ? slope_between(network, question, x, y) : 0;
    if (slope > best) {
      best = slope;
      best_x = x;
      best_y = y;
    }
  }
  return best;
}

}  // namespace kinkbound::support
