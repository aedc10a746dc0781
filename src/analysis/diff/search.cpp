#include "analysis/diff/search.hpp"

#include <algorithm>
#include <cmath>

namespace kinkbound::analysis {

PointSearch::PointSearch(const Network& network, const Question& checked,
                         const std::function<bool()>& stop, std::uint64_t seed)
    : network_(network),
      question_(checked),
      stop_(stop),
      random_(seed),
      cell_(proof::cell_of(checked.domain, network.inputs())) {}

void PointSearch::project(double* x) const {
  const Domain& domain = question_.domain;
  Eigen::Map<Vector> point(x, network_.inputs());
  if (domain.kind() == Domain::Kind::box) {
    point = point.cwiseMax(domain.lower()).cwiseMin(domain.upper());
  } else if (domain.kind() != Domain::Kind::all) {
    Vector offset = point - cell_.center;
    if (offset.isZero(0) && domain.kind() == Domain::Kind::sphere) {
      offset[0] = 1;
    }
    const double length = offset.stableNorm();
    if (length > domain.radius() || domain.kind() == Domain::Kind::sphere) {
      point = cell_.center + offset / length * domain.radius();
    }
  }
}

void PointSearch::offer(Vector x) {
  project(x.data());
  std::optional<proof::ExactPoint> exact = proof::domain_point(x, question_.domain);
  // Rounding can leave a point just outside a ball.
  for (int bit = 53; !exact && bit >= 0 && question_.domain.kind() == Domain::Kind::ball; --bit) {
    x = cell_.center + (x - cell_.center) * (1 - std::ldexp(1.0, -bit));
    exact = proof::domain_point(x, question_.domain);
  }
  if (!exact) {
    return;
  }
  proof::PointValue value = proof::point_value(network_, question_, *exact);
  if (value.nonzero && (!point_ || value.size.low > value_.size.low)) {
    point_ = std::move(x);
    value_ = std::move(value);
  }
}

Vector PointSearch::random_point() {
  Vector x(network_.inputs());
  const double spread = cell_.round ? 1 / std::sqrt(static_cast<double>(x.size())) : 1;
  for (Index k = 0; k < x.size(); ++k) {
    x[k] = cell_.center[k] + spread * cell_.radii[k] * (2 * random_.uniform() - 1);
  }
  project(x.data());
  return x;
}

void PointSearch::explore() {
  offer(cell_.center);
  offer(random_point());
}

/// A point with <row, x> as near to `level` as the domain and float64 allow, reached from `start`.
Vector PointSearch::point_at_level(const Vector& row, const Rational& level, Vector start) const {
  const Domain& domain = question_.domain;
  const Index size = row.size();
  Vector unit = row / row.cwiseAbs().maxCoeff();
  unit.normalize();
  const auto height = [&](const Vector& x) { return exact_dot(row.data(), x.data(), size); };
  if (domain.kind() == Domain::Kind::sphere) {
    const double along = std::clamp(round_down(level / height(unit)), -1.0, 1.0);
    start -= unit.dot(start) * unit;
    return along * unit + std::sqrt(1 - along * along) * start.normalized();
  }
  const Rational missing = level - height(start);
  Vector end = start;
  for (Index k = 0; k < size; ++k) {
    const double toward = missing > 0 ? unit[k] : -unit[k];
    if (domain.kind() == Domain::Kind::box) {
      end[k] = (row[k] > 0) == (missing > 0) ? domain.upper()[k] : domain.lower()[k];
    } else {
      end[k] = domain.kind() == Domain::Kind::all ? start[k] + toward
                                                  : cell_.center[k] + cell_.radii[k] * toward;
    }
  }
  if (!end.allFinite() || height(end) == height(start)) {
    return start;
  }
  const Rational share = missing / (height(end) - height(start));
  for (Index k = 0; k < size; ++k) {
    start[k] = round_down(start[k] + share * (Rational(end[k]) - start[k]));
  }
  return start;
}

void PointSearch::visit_direction(const KinkForm& form, const Direction& direction, int round) {
  Vector row = Vector::Zero(network_.inputs());
  for (const Index k : form.free_inputs) {
    row[k] = network_.hidden_weight(direction.units[0], k);
  }
  const std::vector<Kink>& kinks = direction.kinks;
  const Rational scale = row.cwiseAbs().maxCoeff();
  for (size_t i = 0; i < kinks.size() && !point_ && (round == 0 || !stop_()); ++i) {
    const Rational& here = kinks[i].threshold;
    const Rational far = abs(here) + scale * std::min(cell_.radii.maxCoeff(), 1e308);
    const Rational next = i + 1 < kinks.size() ? kinks[i + 1].threshold : Rational(here + 2 * far);
    for (const Rational& level : {here, Rational((here + next) / 2), Rational(here - far)}) {
      const bool central = round == 0 && question_.domain.kind() != Domain::Kind::sphere;
      Vector x = point_at_level(row, level, central ? cell_.center : random_point());
      // Later rounds stray from the kink, on every scale down to the spacing of float64.
      const double stray = round < 2 ? 0 : std::ldexp(x.cwiseAbs().maxCoeff(), round / 2 - 54);
      for (double& coordinate : x) {
        coordinate += stray * random_.normal();
      }
      offer(std::move(x));
    }
  }
}

void PointSearch::visit_kinks(const KinkForm& form) {
  constexpr int kRounds = 108;
  // Past the time limit, this many directions are still tried once.
  int allowance = 16;
  for (int round = 0; round < kRounds && !point_; ++round) {
    offer(random_point());
    for (const Direction& direction : form.directions) {
      if (direction.kinks.empty()) {
        continue;
      }
      if (point_ || (--allowance < 0 && stop_())) {
        return;
      }
      visit_direction(form, direction, round);
    }
    if (stop_()) {
      return;
    }
  }
}

}  // namespace kinkbound::analysis
