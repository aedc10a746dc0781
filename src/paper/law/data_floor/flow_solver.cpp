#include "paper/law/data_floor/flow_solver.hpp"

#include <algorithm>
#include <cmath>

#include "proof/paper/flow_bound.hpp"

namespace kinkbound::flows {
namespace {

constexpr int kStepsPerImprovement = 8;
constexpr Index kUsualEdgesPerPoint = 48;
constexpr Index kMostAmounts = Index{1} << 25;

}  // namespace

FlowSolver::FlowSolver(const Points& points, double budget)
    : points_(points), budget_(budget), fit_(points.labels()) {
  for (Index point = 0; point < points.size(); ++point) {
    mobility_.push_back(1 / points.weight(point));
  }
}

Index FlowSolver::key(Index i, Index j) const {
  return std::min(i, j) * points_.size() + std::max(i, j);
}

bool FlowSolver::idle(Index edge) const {
  const Index outputs = points_.outputs();
  const auto zero = [&](const std::vector<double>& amounts) {
    const double* first = &amounts[edge * outputs];
    return std::all_of(first, first + outputs, [](double amount) { return amount == 0; });
  };
  return zero(amounts_) && zero(earlier_amounts_);
}

void FlowSolver::drop_idle_edges() {
  const Index outputs = points_.outputs();
  Index kept = 0;
  for (Index edge = 0; edge < std::ssize(edges_); ++edge) {
    const auto [from, to, length] = edges_[edge];
    if (idle(edge) && points_.rise(fit_, from, to) < 0.99 * slope_ * length) {
      keys_.erase(key(from, to));
      continue;
    }
    edges_[kept] = edges_[edge];
    for (Index column = 0; column < outputs; ++column) {
      amounts_[kept * outputs + column] = amounts_[edge * outputs + column];
    }
    ++kept;
  }
  edges_.resize(kept);
  amounts_.resize(kept * outputs);
}

void FlowSolver::add(const std::vector<Pair>& pairs) {
  const Index most = std::min(proof::kMostFlowPairs - 1, kMostAmounts / points_.outputs());
  if (std::ssize(edges_) + std::ssize(pairs) >
      std::min(most, kUsualEdgesPerPoint * points_.size())) {
    drop_idle_edges();
    earlier_amounts_ = amounts_;
    streak_ = 0;
  }
  for (const auto& [i, j] : pairs) {
    if (i != j && std::ssize(edges_) < most && keys_.insert(key(i, j)).second) {
      edges_.push_back({i, j, points_.distance(i, j)});
    }
  }
  amounts_.resize(edges_.size() * points_.outputs());
  earlier_amounts_.resize(amounts_.size());
}

void FlowSolver::improve() {
  active_.clear();
  for (Index edge = 0; edge < std::ssize(edges_); ++edge) {
    const auto [from, to, length] = edges_[edge];
    if (!idle(edge) || points_.rise(fit_, from, to) > slope_ * length) {
      active_.push_back(edge);
    }
  }
  for (int count = 0; count < kStepsPerImprovement; ++count) {
    points_.outputs() == 1 ? step<1>() : step<0>();
  }
}

// Extrapolates and rescales the flow, and works out its fit afresh.
template <Index kOutputs>
void FlowSolver::move(double momentum, double scale) {
  const Index outputs = kOutputs > 0 ? kOutputs : points_.outputs();
  fit_ = points_.labels();
  for (const Index edge : active_) {
    const Index from = edges_[edge].from;
    const Index to = edges_[edge].to;
    for (Index column = 0; column < outputs; ++column) {
      double& amount = amounts_[edge * outputs + column];
      double& earlier = earlier_amounts_[edge * outputs + column];
      const double moved = scale * (amount + momentum * (amount - earlier));
      earlier = scale * amount;
      amount = moved;
      fit_[from * outputs + column] -= moved * mobility_[from];
      fit_[to * outputs + column] += moved * mobility_[to];
    }
  }
}

// Gives one edge its best flow, with all others held. Returns the cost of that flow.
template <Index kOutputs>
double FlowSolver::relax(Index edge) {
  const Index outputs = kOutputs > 0 ? kOutputs : points_.outputs();
  const auto [from, to, length] = edges_[edge];
  const double from_mobility = mobility_[from];
  const double to_mobility = mobility_[to];
  const double mobility = from_mobility + to_mobility;
  double* amount = &amounts_[edge * outputs];
  double* high = &fit_[from * outputs];
  double* low = &fit_[to * outputs];
  double square = 0;
  for (Index column = 0; column < outputs; ++column) {
    const double free_step = high[column] - low[column] + mobility * amount[column];
    square += free_step * free_step;
  }
  const double free_rise = std::sqrt(square);
  const double excess = free_rise - slope_ * length;
  const double factor = excess > 0 ? excess / (free_rise * mobility) : 0;
  for (Index column = 0; column < outputs; ++column) {
    const double best = factor * (high[column] - low[column] + mobility * amount[column]);
    high[column] -= (best - amount[column]) * from_mobility;
    low[column] += (best - amount[column]) * to_mobility;
    amount[column] = best;
  }
  return factor * free_rise * length;
}

// A sweep there and back is symmetric, which lets Nesterov's momentum speed it up.
template <Index kOutputs>
void FlowSolver::step() {
  const Index outputs = kOutputs > 0 ? kOutputs : points_.outputs();
  move<kOutputs>(streak_ / (streak_ + 3), scale_);
  for (const Index edge : active_) {
    relax<kOutputs>(edge);
  }
  double cost = 0;
  for (Index place = std::ssize(active_) - 1; place >= 0; --place) {
    cost += relax<kOutputs>(active_[place]);
  }
  double gain = 0;
  double error = 0;
  const Values& labels = points_.labels();
  for (Index point = 0; point < points_.size(); ++point) {
    for (Index entry = point * outputs; entry < (point + 1) * outputs; ++entry) {
      const double outflow = (labels[entry] - fit_[entry]) * points_.weight(point);
      gain += outflow * labels[entry];
      error += outflow * outflow * mobility_[point];
    }
  }
  const double floor = cost > 0 ? (gain - std::sqrt(error * budget_)) / cost : 0;
  scale_ = 1;
  if (floor > slope_) {
    slope_ = floor;
    scale_ = std::sqrt(budget_ / error);
    ++streak_;
  } else if (streak_ > 0) {
    move<kOutputs>(-1, 1);
    streak_ = 0;
  }
}

}  // namespace kinkbound::flows
