#include "certify/graph/walls.hpp"

#include "base/narrow.hpp"
#include "base/random.hpp"
#include "certify/splitting.hpp"
#include "model/batch.hpp"

namespace kinkbound {

double kink_scale(const proof::GraphProblem& problem) {
  if (problem.units() == 0) {
    return 1;
  }
  // Column 0 is the value at the origin, and the others are random tangents.
  GraphBatch<double> batch(problem.nodes);
  batch.resize(kLanes);
  Random random(0);
  random.fill_normal(batch[0]);
  batch[0].col(0).setZero();
  const Index first = problem.node_of(0);
  for (Index index = 1; index <= first; ++index) {
    batch.pull(index);
    batch[index].col(0) += problem.nodes[index].bias;
  }
  std::vector<double> distances;
  for (const auto& row : batch[first].rowwise()) {
    const double offset = std::abs(row[0]) + (problem.homogeneous ? 0 : 1);
    const double distance = offset / row.tail(kLanes - 1).cwiseAbs().mean();
    if (std::isnormal(distance)) {
      distances.push_back(distance);
    }
  }
  return median_scale(distances);
}

void Walls::compute(const proof::GraphRegion& region, const proof::Ranges& ranges,
                    std::span<const proof::Split> splits, proof::BackSubstitution& substitution) {
  std::vector<proof::UnitCut> cuts = region.cuts();
  for (const proof::Split& split : splits) {
    cuts.push_back({split.index, split.value, 0});
    cuts.push_back({split.index, split.value, 1});
  }
  compute_cuts(region, ranges, std::move(cuts), substitution);
  cuts_ = std::ssize(region.cuts());
}

void Walls::compute_cuts(const proof::GraphRegion& region, const proof::Ranges& ranges,
                         std::vector<proof::UnitCut> cuts, proof::BackSubstitution& substitution) {
  constexpr double kErrorsToLoosenBy = 32;
  cuts_ = std::ssize(cuts);
  seeds_.clear();
  for (const proof::UnitCut& cut : cuts) {
    seeds_.push_back({cut.unit, std::ssize(seeds_), cut.sign()});
  }
  std::ranges::sort(seeds_, {}, &proof::Seed::unit);
  substitution.run(ranges, seeds_, std::ssize(seeds_));
  const Index inputs = region.input_count();
  const View<double> slopes = substitution.slopes();
  rows_.resize(std::ssize(cuts), inputs + 1);
  for (Index c = 0; c < rows_.rows(); ++c) {
    for (Index k = 0; k < inputs; ++k) {
      rows_(c, k) = slopes.data[k * slopes.stride + c];
    }
    rows_(c, inputs) = substitution.bias(c);
    // A constant is a multiple of the coordinate that has a single value.
    const double constant = substitution.offset(c) - cuts[c].sign() * cuts[c].level;
    const Index pivot = region.boxed() ? region.pivot() : inputs;
    rows_(c, pivot) += region.boxed() ? constant / region.box()[pivot].low : constant;
  }
  loosened_.resize(0, 0);
  if (region.boxed() && region.domain().radius() == 0) {
    loosened_ = rows_;
    for (Index c = 0; c < rows_.rows(); ++c) {
      loosened_(c, region.pivot()) +=
          kErrorsToLoosenBy * substitution.error(c) / region.box()[region.pivot()].low;
    }
  }
}

bool Walls::is_exact(Index split) const {
  const auto below = rows_.row(cuts_ + 2 * split);
  const auto above = rows_.row(cuts_ + 2 * split + 1);
  return (below + above).cwiseAbs().sum() <= 1e-9 * below.cwiseAbs().sum() && below.allFinite();
}

bool Walls::is_proper(const double* g) const {
  const Eigen::Map<const Vector> entries(g, rows_.cols());
  return entries.allFinite() && !entries.head(rows_.cols() - 1).isZero(0);
}

bool Walls::holds_at(const double* g, const Vector& point) {
  const auto terms = Eigen::Map<const Vector>(g, point.size()).cwiseProduct(point);
  return terms.sum() + g[point.size()] > 1e-9 * terms.cwiseAbs().sum();
}

}  // namespace kinkbound
