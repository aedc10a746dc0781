#include "certify/graph/local_slope.hpp"

#include "certify/vectors.hpp"

namespace kinkbound {
namespace {

/// The Jacobian is written out if it has at most this many rows, or columns.
constexpr Index kMostJacobianLines = 16;

}  // namespace

LocalSlope::LocalSlope(const proof::GraphProblem& problem, bool on_sphere)
    : problem_(problem), on_sphere_(on_sphere), batch_(problem.nodes) {}

Vector LocalSlope::projected(Vector point) const {
  const Domain& domain = problem_.domain;
  if (domain.kind() == Domain::Kind::box) {
    return point.cwiseMax(domain.lower()).cwiseMin(domain.upper());
  }
  if (domain.radius() > 0) {
    const double share = witness::length(point - domain.center()) / domain.radius();
    if (share > 1 || on_sphere_) {
      return domain.center() + (point - domain.center()) / share;
    }
  }
  return point;
}

Vector LocalSlope::evaluate(const Vector& point, Vector& slopes) {
  slopes.resize(problem_.units());
  batch_.resize(1);
  batch_[0] = point;
  for (Index index = 1; index < problem_.size(); ++index) {
    const GraphNode& node = problem_.nodes[index];
    batch_.pull(index);
    batch_[index] += node.bias;
    for (Index j = 0; j < node.size() && node.has_units(); ++j) {
      double& value = batch_[index](j, 0);
      slopes[problem_.first_unit[index] + j] = node.activation(j).slope(value);
      value = node.activation(j)(value);
    }
  }
  return batch_.output();
}

Matrix LocalSlope::forward(const Matrix& tangents) {
  batch_.resize(tangents.cols());
  batch_[0] = tangents;
  for (Index index = 1; index < problem_.size(); ++index) {
    batch_.pull(index);
    if (Matrix& rows = batch_[index]; problem_.nodes[index].has_units()) {
      rows = slopes_.segment(problem_.first_unit[index], rows.rows()).asDiagonal() * rows;
    }
  }
  return batch_.output();
}

Matrix LocalSlope::backward(const Matrix& adjoints) {
  batch_.resize(adjoints.cols());
  batch_.output() = adjoints;
  for (Index index = problem_.size() - 1; index > 0; --index) {
    if (Matrix& rows = batch_[index]; problem_.nodes[index].has_units()) {
      rows = slopes_.segment(problem_.first_unit[index], rows.rows()).asDiagonal() * rows;
    }
    batch_.push(index);
  }
  return batch_[0];
}

void LocalSlope::write_out_jacobian() {
  const Index inputs = problem_.inputs();
  const Index outputs = problem_.outputs();
  if (outputs <= std::min(inputs, kMostJacobianLines)) {
    jacobian_ = backward(Matrix::Identity(outputs, outputs)).transpose();
  } else if (inputs <= kMostJacobianLines) {
    jacobian_ = forward(Matrix::Identity(inputs, inputs));
  }
}

// Boyd's power method, which in the 2-norm is the usual one.
double LocalSlope::norm_at(const Vector& point, const Vector& guess) {
  point_ = point;
  evaluate(point, slopes_);
  write_out_jacobian();
  const Norm norm = problem_.norm;
  const bool known = jacobian_.size() > 0;
  Vector output = guess.size() > 0 ? guess : Vector::Ones(problem_.outputs());
  if (known) {
    const Matrix sizes = (jacobian_ / jacobian_.cwiseAbs().maxCoeff()).cwiseAbs();
    Index line = 0;
    if (norm == Norm::l1) {
      sizes.colwise().sum().maxCoeff(&line);
      output = witness::steepest(jacobian_.col(line), Norm::linf);
    } else {
      sizes.rowwise().sum().maxCoeff(&line);
      output = Vector::Unit(problem_.outputs(), line);
    }
  }
  norm_ = 0;
  for (int step = 0; step < (known ? 200 : 12); ++step) {
    Vector gradient = known ? witness::combine(jacobian_, output) : Vector(backward(output));
    if (on_sphere_) {
      gradient -= gradient.dot(point) * point;
    }
    direction_ = witness::steepest(gradient, norm);
    const Vector image =
        known ? witness::times(jacobian_, direction_) : Vector(forward(direction_));
    const double before = std::exchange(norm_, witness::length(image, norm));
    if (!(norm_ > before * (1 + (known ? 1e-10 : 1e-5)))) {
      break;
    }
    output = witness::steepest(image, witness::dual(norm));
  }
  return norm_;
}

bool LocalSlope::holds(const Vector& point) const {
  const Domain& domain = problem_.domain;
  if (domain.radius() > 0 && !on_sphere_) {
    const double margin = 1e-15 * static_cast<double>(point.size() + 4);
    return witness::length(point - domain.center()) <= domain.radius() * (1 - margin);
  }
  return point.allFinite();
}

std::optional<Witness> LocalSlope::pair_apart(double distance) const {
  const Domain& domain = problem_.domain;
  const Vector step = distance * direction_;
  Vector x = point_;
  if (domain.kind() == Domain::Kind::box) {
    x = x.cwiseMax(domain.lower() - step.cwiseMin(0)).cwiseMin(domain.upper() - step.cwiseMax(0));
  } else if (domain.radius() > 0 && !on_sphere_) {
    const double room = domain.radius() - 2 * witness::length(step);
    x = domain.center() +
        (x - domain.center()) * std::min(1.0, room / witness::length(x - domain.center()));
  }
  const bool ball = domain.radius() > 0 && !on_sphere_;
  Witness points{ball ? x : projected(x), ball ? Vector(x + step) : projected(x + step)};
  const bool apart = (points.x - points.y).cwiseAbs().maxCoeff() > (on_sphere_ ? 1e-13 : 0);
  return apart && holds(points.x) && holds(points.y) ? std::optional(std::move(points))
                                                     : std::nullopt;
}

// The points are close, so that they share a cell, but far enough apart that rounding their
// coordinates hardly turns the line between them.
std::optional<std::pair<Witness, double>> LocalSlope::pair() {
  constexpr double kSameSlope = 1e-5;
  const Domain& domain = problem_.domain;
  const double size = std::max(point_.cwiseAbs().maxCoeff(), domain.radius());
  double distance = std::ldexp(1.0, std::ilogb(size > 0 ? size : 0x1p-30) - 24);
  if (domain.kind() == Domain::Kind::box) {
    const Vector widths = domain.upper() - domain.lower();
    distance = std::min(distance, (widths.array() / direction_.array().abs()).minCoeff());
  } else if (domain.radius() > 0) {
    distance = std::min(distance, domain.radius() / 4 / witness::length(direction_));
  }
  std::optional<std::pair<Witness, double>> best;
  Vector slopes;
  for (int attempt = 0; attempt < 3; ++attempt, distance /= 256) {
    std::optional<Witness> points = pair_apart(distance);
    if (!points) {
      break;
    }
    bool same_cell = true;
    const auto outputs = [&](const Vector& point) {
      Vector values = evaluate(point, slopes);
      same_cell = same_cell &&
                  (slopes.size() == 0 || (slopes - slopes_).cwiseAbs().maxCoeff() < kSameSlope);
      return values;
    };
    const Vector step = points->y - points->x;
    Vector rise = outputs(points->y);
    rise -= outputs(points->x);
    rise = same_cell ? Vector(forward(step)) : rise;
    const double slope = std::fmin(
        witness::length(rise, problem_.norm) / witness::length(step, problem_.norm), norm_);
    if (!best || slope > best->second) {
      best = {std::move(*points), slope};
    }
    if (same_cell) {
      break;
    }
  }
  return best;
}

Witness LocalSlope::any_pair() const {
  const Domain& domain = problem_.domain;
  const Vector axis = Vector::Unit(problem_.inputs(), 0);
  if (domain.kind() == Domain::Kind::box) {
    return {domain.lower(), domain.upper()};
  }
  if (domain.radius() == 0 || on_sphere_) {
    return {axis, -axis};
  }
  Index finest = 0;
  domain.center().cwiseAbs().minCoeff(&finest);
  return {domain.center(),
          domain.center() + domain.radius() / 2 * Vector::Unit(problem_.inputs(), finest)};
}

}  // namespace kinkbound
