#include "analysis/canon/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/neighbours.hpp"
#include "base/blas.hpp"
#include "base/interrupt.hpp"
#include "proof/arithmetic/rounding.hpp"

namespace kinkbound::analysis {
namespace {

constexpr Index kShapesPerBlock = 256;

/// The unit's weights times the domain's half-widths, then its value at the domain's middle.
Vector shape_on_domain(const Network& network, const Domain& domain, Index unit) {
  const Index inputs = network.inputs();
  Vector shape(inputs + 1);
  shape[inputs] = network.hidden_bias[unit];
  for (Index k = 0; k < inputs; ++k) {
    const double weight = shape[k] = network.hidden_weight(unit, k);
    if (domain.kind() == Domain::Kind::box) {
      shape[k] *= (domain.upper()[k] - domain.lower()[k]) / 2;
      shape[inputs] += weight * (domain.upper()[k] + domain.lower()[k]) / 2;
    } else if (domain.kind() != Domain::Kind::all) {
      shape[k] *= domain.radius();
      shape[inputs] += weight * domain.center()[k];
    }
  }
  return shape;
}

/// For each row of `shapes`, the earlier row at the least angle to it or to its negative.
std::vector<Index> nearest_earlier(const Matrix& shapes, RunMonitor& monitor) {
  std::vector<Index> nearest(shapes.rows());
  std::vector<double> cosines(shapes.rows(), -1);
  const std::vector<std::vector<Index>> lists = neighbourhoods(shapes, true, monitor);
  for (const std::vector<Index>& list : lists) {
    const Matrix listed = shapes(list, Eigen::all);
    const View<const double> all(listed);
    for (Index first = 1; first < all.rows; first += kShapesPerBlock) {
      throw_if_stopped(monitor);
      monitor.report([&] { return fmt::format("comparing kinks, {:.1f} s", monitor.seconds()); });
      const Index end = std::min(all.rows, first + kShapesPerBlock);
      const Matrix block = product(all.row_range(first, end), all.row_range(0, end).t());
      for (Index place = first; place < end; ++place) {
        const double* row = &block(place - first, 0);
        const double* best =
            std::ranges::max_element(row, row + place, {}, [](double c) { return std::abs(c); });
        if (std::abs(*best) > cosines[list[place]]) {
          cosines[list[place]] = std::abs(*best);
          nearest[list[place]] = list[best - row];
        }
      }
    }
  }
  return nearest;
}

/// Halves the path as it goes.
Index final_target(std::vector<Index>& targets, Index unit) {
  while (targets[unit] != unit) {
    unit = targets[unit] = targets[targets[unit]];
  }
  return unit;
}

}  // namespace

KinkMover::KinkMover(const Network& network, const Domain& domain, RunMonitor& monitor)
    : network_(network), domain_(domain), shapes_(network.width(), network.inputs() + 1) {
  for (Index unit = 0; unit < network.width(); ++unit) {
    const Vector shape = shape_on_domain(network, domain, unit);
    const Vector output = network.output_weight.col(unit);
    lengths_.push_back(shape.stableNorm());
    weights_.push_back(proof::norm_above(output.data(), output.size()));
    proof::require_in_range(std::isfinite(lengths_.back() * weights_.back()));
    shapes_.row(unit) = shape / lengths_.back();
  }
  find_moves(monitor);
}

// The factor is that of least squares, in the domain's own scale.
proof::UnitMove KinkMover::match(Index from, Index onto) const {
  interruption_point();
  return {from, onto, shapes_.row(from).dot(shapes_.row(onto)) * lengths_[from] / lengths_[onto]};
}

// Each unit's one candidate is the stronger unit at the least angle.
void KinkMover::find_moves(RunMonitor& monitor) {
  const Index width = network_.width();
  std::vector<Index> order(width);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index unit) { return -lengths_[unit] * weights_[unit]; });
  const std::vector<Index> nearest = nearest_earlier(shapes_(order, Eigen::all), monitor);
  for (Index rank = 1; rank < width; ++rank) {
    const Index from = order[rank];
    const Index onto = order[nearest[rank]];
    const double residual = proof::move_residual(network_, domain_, match(from, onto)).size();
    moves_.push_back({from, onto, weights_[from] * residual});
  }
  std::ranges::stable_sort(moves_, {}, &Move::cost);
}

MovedKinks KinkMover::move_within(double budget) const {
  std::vector<Index> targets(network_.width());
  std::iota(targets.begin(), targets.end(), 0);
  std::vector<double> loads = weights_;  // with all that has been moved onto each unit
  proof::ValueChange spent;
  for (const Move& move : moves_) {
    const Index onto = final_target(targets, move.onto);
    const proof::UnitMove matched = match(move.from, onto);
    proof::ValueChange total = spent;
    total.add(proof::move_residual(network_, domain_, matched), loads[move.from]);
    if (total.size() <= budget) {
      spent = total;
      targets[move.from] = onto;
      loads[onto] += std::abs(matched.factor) * loads[move.from];
    }
  }
  MovedKinks result{network_, {}, 0, spent.size()};
  for (Index unit = 0; unit < network_.width(); ++unit) {
    if (targets[unit] != unit) {
      const proof::UnitMove move = match(unit, final_target(targets, unit));
      result.change.add(proof::move_unit(network_, domain_, move, result.network));
      ++result.moved;
    }
  }
  return result;
}

}  // namespace kinkbound::analysis
