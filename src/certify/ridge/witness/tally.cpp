#include "certify/ridge/witness/tally.hpp"

#include "certify/vectors.hpp"

namespace kinkbound::witness {

Tally::Tally(const Terrain& terrain, const Chart& chart, const Vector& sides, Vector p)
    : terrain_(terrain),
      chart_(chart),
      p_(std::move(p)),
      pulls_(terrain.form.size() + std::ssize(chart.later_kinks)) {
  turn(sides);
}

Index Tally::ridge_of(Index kink) const {
  const Index later = kink - terrain_.form.size();
  return later < 0 ? kink : chart_.later_kinks[later].ridge;
}

double Tally::half_jump(Index kink) const {
  const Index later = kink - terrain_.form.size();
  return later < 0 ? chart_.half_jumps[kink] : chart_.later_kinks[later].half_jump;
}

void Tally::turn(const Vector& sides) {
  Vector slopes = chart_.middle_slopes.cast<double>();
  for (Index kink = 0; kink < kinks(); ++kink) {
    slopes[ridge_of(kink)] += sides[kink] * half_jump(kink);
  }
  if (p_.size() > 1) {
    const Vector q = steepest(terrain_.pull_back(slopes, p_), terrain_.norm);
    p_ = steepest(terrain_.push_forward(slopes, q), dual(terrain_.norm));
  }
  const Vector along_p = times(terrain_.form.outputs, p_);
  for (Index kink = 0; kink < kinks(); ++kink) {
    pulls_[kink] = 2 * half_jump(kink) * along_p[ridge_of(kink)];
  }
  gradient_ = terrain_.pull_back(slopes, p_);
}

double Tally::cross(Index kink, double side, Vector& gradient) const {
  gradient += side * pulls_[kink] * terrain_.form.rows.row(ridge_of(kink)).transpose();
  return value(gradient);
}

double Tally::value(const Vector& gradient) const { return length(gradient, dual(terrain_.norm)); }

Vector Tally::worth(const Vector& gradient) const {
  const Vector rates = times_rows(terrain_.form, steepest(gradient, terrain_.norm));
  Vector result(kinks());
  for (Index kink = 0; kink < kinks(); ++kink) {
    result[kink] = pulls_[kink] * rates[ridge_of(kink)];
  }
  return result;
}

}  // namespace kinkbound::witness
