#include "certify/ridge/witness/incremental_gradient.hpp"

#include "certify/vectors.hpp"

namespace kinkbound::witness {

IncrementalGradient::IncrementalGradient(const SearchProblem& problem, const SearchFrame& frame,
                                         const Vector& sides, Vector p)
    : problem_(problem),
      frame_(frame),
      p_(std::move(p)),
      pulls_(problem.form.size() + std::ssize(frame.later_kinks)) {
  turn(sides);
}

Index IncrementalGradient::ridge_of(Index kink) const {
  const Index later = kink - problem_.form.size();
  return later < 0 ? kink : frame_.later_kinks[later].ridge;
}

double IncrementalGradient::half_jump(Index kink) const {
  const Index later = kink - problem_.form.size();
  return later < 0 ? frame_.half_jumps[kink] : frame_.later_kinks[later].half_jump;
}

void IncrementalGradient::turn(const Vector& sides) {
  Vector slopes = frame_.middle_slopes.cast<double>();
  for (Index kink = 0; kink < kinks(); ++kink) {
    slopes[ridge_of(kink)] += sides[kink] * half_jump(kink);
  }
  if (p_.size() > 1) {
    const Vector q = steepest(problem_.pull_back(slopes, p_), problem_.norm);
    p_ = steepest(problem_.push_forward(slopes, q), dual(problem_.norm));
  }
  const Vector along_p = times(problem_.form.outputs, p_);
  for (Index kink = 0; kink < kinks(); ++kink) {
    pulls_[kink] = 2 * half_jump(kink) * along_p[ridge_of(kink)];
  }
  gradient_ = problem_.pull_back(slopes, p_);
}

double IncrementalGradient::cross(Index kink, double side, Vector& gradient) const {
  gradient += side * pulls_[kink] * problem_.form.rows.row(ridge_of(kink)).transpose();
  return value(gradient);
}

double IncrementalGradient::value(const Vector& gradient) const {
  return length(gradient, dual(problem_.norm));
}

Vector IncrementalGradient::worth(const Vector& gradient) const {
  const Vector rates = times_rows(problem_.form, steepest(gradient, problem_.norm));
  Vector result(kinks());
  for (Index kink = 0; kink < kinks(); ++kink) {
    result[kink] = pulls_[kink] * rates[ridge_of(kink)];
  }
  return result;
}

}  // namespace kinkbound::witness
