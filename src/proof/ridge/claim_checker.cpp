#include "proof/ridge/claim_checker.hpp"

#include <algorithm>

#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::proof {

double ClaimChecker::proved_bound(const Task& task, const Claim& claim) {
  if (!linear_.valid(claim.multipliers)) {
    return kUnproved;
  }
  norm_.use(task.factors);
  double bound = kUnproved;
  if (claim.kind == Claim::Kind::empty) {
    const bool off_sphere = task.goal != Goal::jacobian && linear_.inside_unit_ball();
    bound = off_sphere || linear_.proves_empty(claim.multipliers) ? 0 : kUnproved;
  } else if (task.goal == Goal::cone) {
    bound = claim.kind == Claim::Kind::cone ? cone_bound(task, claim) : kUnproved;
  } else if (claim.kind == Claim::Kind::triangle) {
    bound = norm_.by_triangle_inequality();
  } else if (claim.kind == Claim::Kind::relaxation) {
    bound = relaxation_bound(task, claim);
  }
  return bound >= 0 ? bound : kUnproved;
}

// On the sphere a unit direction q is orthogonal to x, so <u, q>^2 <= |u|^2 - <u, x>^2.
double ClaimChecker::relaxation_bound(const Task& task, const Claim& claim) {
  TangentCut tangent{claim.normal};
  if (!claim.normal.empty()) {
    if (task.goal != Goal::tangential || std::ssize(claim.normal) != task.factors.a_size()) {
      return kUnproved;
    }
    const double largest = std::fmin(linear_.largest(claim.normal, claim.multipliers),
                                     linear_.largest_on_sphere(claim.normal));
    const double norm = norm_above(claim.normal.data(), std::ssize(claim.normal));
    const double clearance = largest < 0 ? below(largest * largest) : 0;
    tangent.cost = larger(above(above(norm * norm) - clearance), 0.0);
  }
  return norm_.by_relaxation(claim, tangent) ? claim.bound : kUnproved;
}

Vector ClaimChecker::cone_offset(const Task& task, double& error) const {
  const RidgeForm& form = region_.form();
  Vector offset = -task.level;
  double size = norm_above(task.level.data(), task.level.size());
  Index terms = 0;
  for (Index j = 0; j < form.size(); ++j) {
    const Ridge& ridge = form.ridges[j];
    const double output_norm = norm_above(&form.outputs(j, 0), form.output_count());
    for (Index k = 0; k < region_.ridges()[j].first; ++k, ++terms) {
      const double threshold = ridge.thresholds[k].near;
      offset += form.outputs.row(j) * ((ridge.slopes[k] - ridge.slopes[k + 1]) * threshold);
      size += 2 * std::abs(threshold) * output_norm;
    }
  }
  error = chain_error(terms + 16) * size + kUnderflow;
  return offset;
}

Vector ClaimChecker::cone_direction(const Task& task) {
  norm_.use(task.factors);
  double error = 0;
  const Vector offset = cone_offset(task, error);
  const View<const double> jacobian = norm_.middle_jacobian();
  Vector direction = Vector::Zero(jacobian.cols);
  for (Index i = 0; i < jacobian.rows; ++i) {
    direction +=
        offset[i] * Eigen::Map<const Vector>(jacobian.data + i * jacobian.stride, jacobian.cols);
  }
  return direction;
}

// At a unit x the cone has the Jacobian J + offset x', whose squared Frobenius norm is
// |J|^2 + |offset|^2 + 2 <J' offset, x>.
double ClaimChecker::cone_bound(const Task& task, const Claim& claim) {
  const auto one_piece = [](const RidgeState& ridge) { return ridge.first == ridge.last; };
  if (!std::ranges::all_of(region_.ridges(), one_piece)) {
    return kUnproved;
  }
  double offset_error = 0;
  const Vector offset = cone_offset(task, offset_error);
  const Vector direction = cone_direction(task);
  const View<const double> jacobian = norm_.middle_jacobian();
  const double jacobian_norm = norm_above(jacobian.data, jacobian.rows * jacobian.stride);
  const double offset_norm = norm_above(offset.data(), offset.size());
  const double cross =
      linear_.largest({direction.data(), direction.data() + direction.size()}, claim.multipliers);
  if (!std::isfinite(cross)) {
    return kUnproved;
  }
  const double squares = jacobian_norm * jacobian_norm + offset_norm * offset_norm;
  // The second term moves the square as far as another machine's J and offset could.
  const double slack = task.factors.slack + offset_error;
  const double error =
      safety_factor_ * chain_error(offset.size() + 8) * (squares + 2 * std::abs(cross)) +
      (safety_factor_ - 1) * 4 * slack * (jacobian_norm + offset_norm + slack);
  return above(above(std::sqrt(larger(squares + 2 * cross + error, 0.0))) + safety_factor_ * slack);
}

}  // namespace kinkbound::proof
