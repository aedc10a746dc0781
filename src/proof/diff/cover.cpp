#include "proof/diff/cover.hpp"

#include <algorithm>
#include <array>

#include "base/parallel.hpp"
#include "proof/rounding.hpp"
#include "proof/value_point.hpp"

namespace kinkbound::proof {
namespace {

constexpr size_t kBoxesPerBatch = 16;

}  // namespace

BoxCover::BoxCover(const ValueBound& bound, const Network& network, const Domain& domain)
    : bound_(bound),
      domain_(domain),
      influence_(network.hidden_weight.cwiseAbs().colwise().sum().transpose()) {
  if (domain.kind() == Domain::Kind::box) {
    open_.push({domain.lower(), domain.upper(), kUnproved});
    return;
  }
  Box box{domain.center(), domain.center(), kUnproved};
  for (Index k = 0; k < box.lower.size(); ++k) {
    box.lower[k] = below(box.lower[k] - domain.radius());
    box.upper[k] = above(box.upper[k] + domain.radius());
  }
  open_.push(std::move(box));
  // An input that no unit reads still decides which boxes meet the domain.
  influence_.setOnes();
}

// Compares the squared distances of the box's nearest and farthest points with the radius.
bool BoxCover::misses_domain(const Box& box) const {
  if (domain_.kind() == Domain::Kind::box) {
    return false;
  }
  double nearest = 0;
  double farthest = 0;
  for (Index k = 0; k < box.lower.size(); ++k) {
    const double low = (box.lower[k] - domain_.center()[k]) / domain_.radius();
    const double high = (box.upper[k] - domain_.center()[k]) / domain_.radius();
    nearest += larger(larger(low, -high), 0.0) * larger(larger(low, -high), 0.0);
    farthest += larger(low * low, high * high);
  }
  const double error = chain_error(box.lower.size() + 8);
  return (std::isfinite(nearest) && nearest > 1 + error) ||
         (domain_.kind() == Domain::Kind::sphere && farthest < 1 - error);
}

Matrix BoxCover::split_worst() {
  std::vector<Box> halves;
  Matrix centers(smaller(open_.size(), kBoxesPerBatch), influence_.size());
  for (Index i = 0; i < centers.rows(); ++i) {
    std::array pair = {open_.top(), open_.top()};
    open_.pop();
    const ValueCell cell = cell_around(pair[0].lower, pair[0].upper);
    centers.row(i) = cell.center;
    Index axis = 0;
    cell.radii.cwiseProduct(influence_).maxCoeff(&axis);
    pair[0].upper[axis] = pair[1].lower[axis] = cell.center[axis];
    std::ranges::copy_if(pair, std::back_inserter(halves),
                         [&](const Box& box) { return !misses_domain(box); });
  }
  parallel_for(std::ssize(halves), [&](Index i) {
    Box& box = halves[i];
    box.bound = smaller(box.bound, bound_.on(cell_around(box.lower, box.upper), false));
  });
  for (Box& box : halves) {
    open_.push(std::move(box));
  }
  boxes_ += 2 * centers.rows();
  return centers;
}

double bound_from_center(const Network& network, const Question& question, const ValueCell& cell,
                         double lipschitz) {
  Vector center = cell.center;
  const Index size = center.size();
  double distance = largest_entry(cell.radii);
  if (question.domain.kind() == Domain::Kind::sphere) {
    center[0] = 1;
    distance = question.metric == Metric::chord ? 2 : 3.1416;
  } else if (question.norm == Norm::l1) {
    distance = (cell.round ? norm_above : sum_above)(cell.radii.data(), size);
  } else if (question.norm == Norm::l2 && !cell.round) {
    distance = norm_above(cell.radii.data(), size);
  }
  const std::optional<ExactPoint> exact = domain_point(center, question.domain);
  if (!exact) {
    return kUnproved;
  }
  const double there = point_value(network, question, *exact).size.high;
  return lipschitz == 0 ? there : above(there + above(lipschitz * distance));
}

}  // namespace kinkbound::proof
