#include "certify/graph/local_slope.hpp"

#include "certify/vectors.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound {
namespace {

/// The Jacobian is written out if it has at most this many rows, or columns.
constexpr Index kMostJacobianSlices = 16;
constexpr double kSameSlope = 1e-5;

}  // namespace

LocalSlope::LocalSlope(const proof::GraphProblem& problem, bool on_sphere)
    : problem_(problem), on_sphere_(on_sphere), pass_(problem.nodes), nearby_(problem.nodes) {}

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

Vector LocalSlope::outputs_nearby(const Vector& point, bool& same_cell) {
  Vector values = nearby_.forward(point.transpose()).transpose();
  for (Index index = 1; index < problem_.size() && same_cell; ++index) {
    same_cell = ((nearby_.slopes(index) - pass_.slopes(index)).array().abs() < kSameSlope).all();
  }
  return values;
}

void LocalSlope::write_out_jacobian() {
  const Index inputs = problem_.inputs();
  const Index outputs = problem_.outputs();
  if (outputs <= std::min(inputs, kMostJacobianSlices)) {
    jacobian_ = pass_.gradients(Matrix::Identity(outputs, outputs));
  } else if (inputs <= kMostJacobianSlices) {
    jacobian_ = pass_.tangents(Matrix::Identity(inputs, inputs)).transpose();
  }
  if (jacobian_.size() > 0) {
    jacobian_ *= problem_.slices.input_scales().asDiagonal();
  }
}

// The best of the corners of a cube that is small enough, or else of the columns or rows.
Vector LocalSlope::steepest_output_of_jacobian() const {
  constexpr Index kMostCorners = 1024;
  const proof::JacobianSlices& slices = problem_.slices;
  const Matrix jacobian = jacobian_ / jacobian_.cwiseAbs().maxCoeff();
  const Norm from = slices.input_norm();
  const Norm into = slices.output_norm();
  const auto spread = [](const proof::SidePart& part, Index size) {
    Vector signs = Vector::Zero(size);
    for (const auto& [index, factor] : part.entries) {
      signs[index] = std::copysign(1.0, factor);
    }
    return signs;
  };
  if (!slices.by_signs() || slices.count() > kMostCorners) {
    const Matrix sizes = from == Norm::l2 || into == Norm::l2 ? Matrix(jacobian.cwiseAbs2())
                                                              : Matrix(jacobian.cwiseAbs());
    Index row = 0;
    Index column = 0;
    sizes.maxCoeff(&row, &column);
    if (from != Norm::l1) {
      sizes.rowwise().sum().maxCoeff(&row);
    } else if (into != Norm::linf) {
      sizes.colwise().sum().maxCoeff(&column);
      return witness::steepest(jacobian.col(column), dual(into));
    }
    // The longest row may be orthogonal to the top singular vector.
    const double blend = into == Norm::l2 ? 0.1 : 0;
    return Vector::Unit(jacobian.rows(), row) +
           blend * Vector::LinSpaced(jacobian.rows(), 1, 2).cwiseSqrt();
  }
  std::pair<double, Vector> best(-1, Vector::Ones(jacobian.rows()));
  for (Index slice = 0; slice < slices.count(); ++slice) {
    const proof::SidePart outputs = slices.outputs({slice, slice + 1});
    const Vector direction = spread(slices.inputs({slice, slice + 1}), jacobian.cols());
    Vector output = outputs.tied > 1
                        ? spread(outputs, jacobian.rows())
                        : witness::steepest(witness::times(jacobian, direction), dual(into));
    const double slope = witness::length(witness::combine(jacobian, output), dual(from));
    if (slope > best.first) {
      best = {slope, std::move(output)};
    }
  }
  return best.second;
}

// Boyd's power method, which in the 2-norm is the usual one.
double LocalSlope::norm_at(const Vector& point, const Vector& guess) {
  point_ = point;
  pass_.forward(point.transpose());
  write_out_jacobian();
  const Norm norm = problem_.slices.output_norm();
  const Vector& scales = problem_.slices.input_scales();
  const bool known = jacobian_.size() > 0;
  Vector output = guess.size() > 0 ? guess : Vector::Ones(problem_.outputs());
  if (known) {
    output = steepest_output_of_jacobian();
  }
  norm_ = 0;
  for (int step = 0; step < (known ? 200 : 12); ++step) {
    Vector gradient =
        known ? witness::combine(jacobian_, output)
              : Vector(scales.cwiseProduct(pass_.gradients(output.transpose()).transpose()));
    if (on_sphere_) {
      gradient -= gradient.dot(point) * point;
    }
    const Vector steepest = witness::steepest(gradient, problem_.slices.input_norm());
    direction_ = scales.cwiseProduct(steepest);
    const Vector image = known ? witness::times(jacobian_, steepest) : tangent(direction_);
    const double before = std::exchange(norm_, witness::length(image, norm));
    if (!(norm_ > before * (1 + (known ? 1e-10 : 1e-5)))) {
      break;
    }
    output = witness::steepest(image, dual(norm));
  }
  direction_ /= std::exp2(std::ilogb(scales.maxCoeff()));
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
  constexpr int kMostAttempts = 10;
  const Domain& domain = problem_.domain;
  const double size = std::max(point_.cwiseAbs().maxCoeff(), domain.radius());
  double distance = std::ldexp(1.0, std::ilogb(size > 0 ? size : 0x1p-30) - 24);
  const double finest = 0x1p-49 * point_.cwiseAbs().maxCoeff();
  if (domain.kind() == Domain::Kind::box) {
    const Vector widths = domain.upper() - domain.lower();
    // A side of a few last digits would leave the others no room to move.
    const Vector roomy = (widths.array() > finest).select(direction_, 0);
    direction_ = roomy.isZero(0) ? direction_ : roomy;
    distance = std::min(distance, (widths.array() / direction_.array().abs()).minCoeff());
  } else if (domain.radius() > 0) {
    distance = std::min(distance, domain.radius() / 4 / witness::length(direction_));
  }
  std::optional<std::pair<Witness, double>> best;
  for (int attempt = 0; attempt < 3 || (attempt < kMostAttempts && distance > finest);
       ++attempt, distance /= attempt < 3 || distance > 0x1p12 * finest ? 256 : 8) {
    std::optional<Witness> points = pair_apart(distance);
    if (!points) {
      break;
    }
    bool same_cell = true;
    const Vector step = points->y - points->x;
    Vector rise = outputs_nearby(points->y, same_cell);
    rise -= outputs_nearby(points->x, same_cell);
    // A normalisation near 0 turns on a scale that no slope or pre-activation shows.
    same_cell = same_cell &&
                (!problem_.general || (rise - tangent(step)).norm() < kSameSlope * rise.norm());
    rise = same_cell ? tangent(step) : rise;
    const proof::JacobianSlices& slices = problem_.slices;
    const Vector run = (step.array() == 0).select(0, step.cwiseQuotient(slices.input_scales()));
    const double slope = std::fmin(
        witness::length(rise, slices.output_norm()) / witness::length(run, slices.input_norm()),
        norm_);
    if (!best || slope > best->second) {
      best = {std::move(*points), slope};
    }
    if (same_cell) {
      break;
    }
  }
  return best;
}

bool SteepestPair::offer(const Vector& point, const Vector& output) {
  const Vector inside = local_.projected(point);
  if (!inside.allFinite() || !(local_.norm_at(inside, output) > slope_ * (1 + 1e-8))) {
    return false;
  }
  auto found = local_.pair();
  if (!found || !(found->second * (1 - 1e-9) > slope_)) {
    return false;
  }
  pair_ = std::move(found->first);
  slope_ = found->second * (1 - 1e-9);
  return true;
}

Witness LocalSlope::any_pair() const {
  const Domain& domain = problem_.domain;
  const auto varies = problem_.slices.input_scales().array() > 0;
  if (domain.kind() == Domain::Kind::box) {
    return {domain.lower(), varies.select(domain.upper(), domain.lower())};
  }
  const bool ball = domain.radius() > 0 && !on_sphere_;
  const Vector center = ball ? domain.center() : Vector::Zero(problem_.inputs());
  Index finest = 0;
  varies.select(center.array().abs(), proof::kUnproved).minCoeff(&finest);
  const Vector axis = Vector::Unit(problem_.inputs(), finest);
  return ball ? Witness{center, center + domain.radius() / 2 * axis} : Witness{axis, -axis};
}

}  // namespace kinkbound
