#include "analysis/diff/search.hpp"

#include <algorithm>
#include <cmath>

#include "base/blas.hpp"

namespace kinkbound::analysis {
namespace {

constexpr int kAscentSteps = 80;

/// The norm of `values`, which are replaced by a direction in which it grows.
double to_norm_gradient(double* values, Index size, Norm norm) {
  double* top = std::max_element(values, values + size,
                                 [](double a, double b) { return std::abs(a) < std::abs(b); });
  const double largest = std::abs(*top);
  double sum = 0;
  for (double* value = values; largest > 0 && value < values + size; ++value) {
    *value /= largest;
    if (norm == Norm::l2) {
      sum += *value * *value;
    } else if (norm == Norm::l1 || value == top) {
      sum += std::abs(*value);
      *value = std::copysign(1, *value);
    } else {
      *value = 0;
    }
  }
  return largest * (norm == Norm::l2 ? std::sqrt(sum) : sum);
}

/// Turns the products of points and rows into the units' values, and returns their slopes.
Matrix activate_with_slopes(const Network& network, Matrix& hidden) {
  Matrix slopes(hidden.rows(), hidden.cols());
  for (Index i = 0; i < hidden.rows(); ++i) {
    for (Index j = 0; j < hidden.cols(); ++j) {
      const double z = hidden(i, j) + network.hidden_bias[j];
      hidden(i, j) = network.activation(j)(z);
      slopes(i, j) = network.activation(j).slope(z);
    }
  }
  return slopes;
}

}  // namespace

PointSearch::PointSearch(const Network& network, const Question& checked,
                         const std::function<bool()>& stop, std::uint64_t seed)
    : network_(network),
      question_(checked),
      stop_(stop),
      random_(seed),
      cell_(proof::cell_of(checked.domain, network.inputs())) {
  const Matrix& weights = network.output_weight;
  if (checked.margin) {
    outputs_ = weights.row(checked.margin->first) - weights.row(checked.margin->second);
  } else {
    outputs_ = checked.output ? Matrix(weights.row(*checked.output)) : weights;
  }
}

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
    Vector scratch = offset;
    const double length = to_norm_gradient(scratch.data(), scratch.size(), Norm::l2);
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

void PointSearch::step_along(double* x, const double* gradient, double step) const {
  Vector move = Eigen::Map<const Vector>(gradient, network_.inputs());
  if (to_norm_gradient(move.data(), move.size(), cell_.round ? Norm::l2 : Norm::l1) > 0) {
    const double length = cell_.round ? move.norm() : 1;
    for (Index k = 0; k < move.size(); ++k) {
      x[k] += step * cell_.radii[k] * move[k] / length;
    }
    project(x);
  }
}

/// For the first `aimed_steps`, each point follows one output with one sign, which spreads the
/// points over the peaks.
void PointSearch::ascend(Matrix points, double first_step, double last_step, int aimed_steps) {
  const Index outputs = outputs_.rows();
  Vector best = points.row(0);
  double best_size = 0;
  for (int step = 0; step <= kAscentSteps && (step == 0 || !stop_()); ++step) {
    Matrix hidden = product(points, transposed(network_.hidden_weight));
    const Matrix slopes = activate_with_slopes(network_, hidden);
    Matrix aims = product(hidden, transposed(outputs_));
    for (Index i = 0; i < points.rows(); ++i) {
      const double size = to_norm_gradient(&aims(i, 0), outputs, question_.norm);
      if (size > best_size) {
        best_size = size;
        best = points.row(i);
      }
      if (step < aimed_steps) {
        aims.row(i).setZero();
        aims(i, i / 2 % outputs) = i % 2 == 0 ? 1 : -1;
      }
    }
    hidden = product(aims, outputs_).cwiseProduct(slopes);
    const Matrix gradients = product(hidden, network_.hidden_weight);
    const double length = first_step * std::pow(last_step / first_step, 1.0 * step / kAscentSteps);
    for (Index i = 0; i < points.rows(); ++i) {
      step_along(&points(i, 0), &gradients(i, 0), length);
    }
  }
  offer(std::move(best));
}

void PointSearch::polish(Matrix starts, double first_step) {
  for (Index i = 0; i < starts.rows(); ++i) {
    project(&starts(i, 0));
  }
  ascend(std::move(starts), first_step, first_step * 1e-5, 0);
}

void PointSearch::explore() {
  constexpr Index kWeightsPerStep = Index{1} << 24;
  offer(cell_.center);
  offer(random_point());
  if (question_.domain.kind() == Domain::Kind::all) {
    return;
  }
  Matrix starts(
      std::clamp<Index>(
          kWeightsPerStep / (network_.width() * std::max<Index>(network_.inputs(), 16)), 8, 64),
      network_.inputs());
  for (Index i = 0; i < starts.rows(); ++i) {
    starts.row(i) = random_point();
  }
  ascend(std::move(starts), 1.5, 0.01, 6);
  if (point_) {
    polish(point_->transpose(), 0.05);
  }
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
