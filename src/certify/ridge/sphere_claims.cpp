#include "certify/ridge/sphere_claims.hpp"

#include <algorithm>
#include <array>

namespace kinkbound {
namespace {

/// The cut's weight, as shares of the most that the bound could pay for. The first is best for one
/// output and a single cell, and the smaller ones for small boxes.
constexpr std::array kCutShares = {1 - 1e-7, 0.7, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4};

/// The input direction that the Jacobian stretches most, roughly.
Vector steepest_direction(const Relaxation& relaxation) {
  LowRank point;
  relaxation.save(point);
  Index column = 0;
  point.q.colwise().squaredNorm().maxCoeff(&column);
  return point.q.col(column).cast<double>().normalized();
}

Vector box_direction(const proof::Region& region) {
  Vector center(region.form().input_count());
  for (Index k = 0; k < center.size(); ++k) {
    center[k] = region.box()[k].low + region.box()[k].high;
  }
  return center.normalized();
}

/// The least -<normal, x> that the box alone allows a unit x, as the checker finds it.
double clearance_of_box(const proof::Region& region, const Vector& normal) {
  Vector sums(normal.size());
  double level = 1;
  for (Index k = 0; k < normal.size(); ++k) {
    sums[k] = region.box()[k].low + region.box()[k].high;
    level += region.box()[k].low * region.box()[k].high;
  }
  return sums.isZero(0) ? 0 : level / sums.norm() - (normal + sums.normalized()).norm();
}

/// `normal` has length 1, and should point away from all of the region.
bool prove_with_normal(proof::RidgeCursor& cursor, Cell& cell, proof::Claim& claim,
                       const Vector& normal, double value) {
  const std::optional<Vector> nearest = cell.farthest(normal);
  const double clearance =
      std::max(nearest ? -normal.dot(*nearest) : 0, clearance_of_box(cursor.region(), normal));
  const double cost = std::max(1 - clearance * clearance, 0.0) + 1e-12;
  if (clearance <= 0 || (cursor.task().factors.b_size() == 1 && claim.weights.empty() &&
                         value * value * cost > claim.bound * claim.bound * (1 + 1e-5))) {
    return false;
  }
  return std::ranges::any_of(kCutShares, [&](double share) {
    const double length = std::sqrt(share * claim.bound / (cost * (1 + 1e-6)));
    const Vector scaled_normal = length * normal;
    claim.normal.assign(scaled_normal.begin(), scaled_normal.end());
    claim.multipliers = cell.multipliers();
    for (proof::Multiplier& multiplier : claim.multipliers) {
      multiplier.weight *= length;
    }
    return cursor.prove(claim, claim.bound);
  });
}

}  // namespace

bool prove_tangential(proof::RidgeCursor& cursor, Cell& cell, Relaxation& relaxation, double value,
                      double wanted) {
  const Vector away = -box_direction(cursor.region());
  const bool halved = !away.isZero(0);
  if (!halved && !relaxation.free_ridges().empty()) {
    return false;
  }
  proof::Claim claim;
  relaxation.propose(claim);
  claim.bound = wanted;
  const Vector steepest = steepest_direction(relaxation);
  return (halved && prove_with_normal(cursor, cell, claim, away, 0)) ||
         prove_with_normal(cursor, cell, claim, steepest, value) ||
         prove_with_normal(cursor, cell, claim, -steepest, value);
}

void prove_cone(proof::RidgeCursor& cursor, Cell& cell) {
  proof::Claim claim;
  claim.kind = proof::Claim::Kind::cone;
  cell.farthest(cursor.cone_direction());
  claim.multipliers = cell.multipliers();
  cursor.prove(claim, proof::kUnproved);
}

Vector cone_level(const RidgeForm& form, const Vector& point) {
  Vector level = Vector::Zero(form.output_count());
  for (Index i = 0; i < form.skip.rows(); ++i) {
    level[i] = form.skip.row(i).dot(point);
  }
  for (Index j = 0; j < form.size(); ++j) {
    const Ridge& ridge = form.ridges[j];
    const double z = form.rows.row(j).dot(point);
    double value = ridge.slopes[0] * z;
    for (size_t k = 0; k < ridge.thresholds.size(); ++k) {
      value +=
          (ridge.slopes[k + 1] - ridge.slopes[k]) * std::max(z - ridge.thresholds[k].near, 0.0);
    }
    level += value * form.outputs.row(j);
  }
  return level;
}

}  // namespace kinkbound
