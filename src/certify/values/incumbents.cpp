#include "certify/values/incumbents.hpp"

#include <numeric>

namespace kinkbound {
namespace {

constexpr int kMutationSteps = 240;
constexpr int kStepsPerSelection = 40;
constexpr Index kMostMutations = 4;
constexpr int kHeadBisections = 60;
/// The last step of an ascent, as a share of its first.
constexpr double kLastStepShare = 0.03;
/// No bound comes nearer to the truth than about this share of the absolute terms of its sum.
constexpr double kRoundingFloor = 1e-10;
constexpr double kCancelledShare = 1e-12;

}  // namespace

ValueIncumbents::ValueIncumbents(const proof::ValueProblem& problem, ValueTarget target)
    : problem_(problem),
      target_(std::move(target)),
      points_(Matrix::Zero(problem.graph().goals(), problem.joint().inputs())),
      found_(points_.rows()),
      settled_(points_.rows()) {
  std::ranges::fill(found_, -HUGE_VAL);
  std::ranges::fill(settled_, -HUGE_VAL);
  points_.rowwise() = middle().transpose();
}

Vector ValueIncumbents::middle() const {
  const proof::ValueRegion& region = problem_.region();
  Vector point = Vector::Zero(points_.cols());
  for (Index k = 0; k < point.size() && !region.is_round(); ++k) {
    point[k] = region.box()[k].low / 2 + region.box()[k].high / 2;
  }
  return point;
}

double ValueIncumbents::raw_bound_for(Index goal, double wanted) const {
  const proof::ValueGraph& graph = problem_.graph();
  if (std::isinf(wanted) ||
      (graph.finished(goal, wanted) == wanted && wanted != 0 && wanted != 1)) {
    return wanted;
  }
  const proof::Interval& range = problem_.ranges().units[graph.unit_of(goal)].range;
  double low = std::max(goal % 2 == 0 ? range.low : -range.high, -1e300);
  double high = std::min(goal % 2 == 0 ? range.high : -range.low, 1e300);
  if (graph.finished(goal, high) <= wanted) {
    return high;
  }
  for (int step = 0; step < kHeadBisections; ++step) {
    const double middle = low / 2 + high / 2;
    (graph.finished(goal, middle) <= wanted ? low : high) = middle;
  }
  return low;
}

void ValueIncumbents::note(const Matrix& points, const Matrix& outputs) {
  const std::lock_guard lock(mutex_);
  bool risen = false;
  for (Index row = 0; row < points.rows(); ++row) {
    for (Index goal = 0; goal < points_.rows(); ++goal) {
      const double value = proof::ValueGraph::sign_of(goal) * outputs(row, goal / 2);
      if (value > found_[goal] && std::isfinite(value)) {
        found_[goal] = value;
        points_.row(goal) = points.row(row);
        risen = true;
      }
    }
  }
  if (!risen) {
    return;
  }
  Vector finished(points_.rows());
  for (Index goal = 0; goal < finished.size(); ++goal) {
    finished[goal] = problem_.graph().finished(goal, found_[goal]);
  }
  // A difference cancels far larger terms.
  const proof::ValueGraph& graph = problem_.graph();
  double cancelled =
      graph.is_difference() ? kCancelledShare * problem_.ranges().absolute_sums.maxCoeff() : 0;
  cancelled *= graph.norm() == Norm::l2 ? cancelled : 1;
  const Vector wanted = target_(finished);
  const proof::GraphProblem& joint = problem_.joint();
  for (Index goal = 0; goal < finished.size(); ++goal) {
    const double size =
        problem_.ranges().absolute_sums[joint.first_value[joint.size() - 1] + goal / 2];
    const double floor =
        found_[goal] + std::max(kRoundingFloor * std::min(size, std::abs(found_[goal]) + 1),
                                std::isfinite(cancelled) ? cancelled : 0);
    settled_[goal] = std::max({raw_bound_for(goal, wanted[goal]), floor, settled_[goal].load()});
  }
}

bool ValueIncumbents::offer(GraphPass& pass, const Vector& point, Index goal) {
  Matrix points = point.transpose();
  problem_.region().project(points.data());
  const double before = found_[goal];
  const double room = settled_[goal] - before;
  note(points, pass.forward(points));
  return found_[goal] > before + 0.1 * room;
}

void ValueIncumbents::step_along(double* point, const double* gradient, double share) const {
  const proof::ValueRegion& region = problem_.region();
  Vector target(points_.cols());
  region.steepest_point(gradient, region.box(), target.data());
  for (Index k = 0; k < target.size(); ++k) {
    const proof::Interval& side = region.box()[k];
    const double stride = std::copysign(side.high - side.low, gradient[k]);
    const double moved = point[k] + share * (region.is_round() ? 2 * target[k] : stride);
    point[k] = std::isfinite(moved + gradient[k]) && gradient[k] != 0 ? moved : point[k];
  }
  region.project(point);
}

void ValueIncumbents::climb(GraphPass& pass, Matrix points, std::span<const Index> goals, int steps,
                            double first_step, const std::function<bool()>& stop) {
  Matrix weights = Matrix::Zero(points.rows(), points_.rows() / 2);
  for (Index row = 0; row < points.rows(); ++row) {
    weights(row, goals[row] / 2) = proof::ValueGraph::sign_of(goals[row]);
    problem_.region().project(&points(row, 0));
  }
  note(points, pass.forward(points));
  for (int step = 0; step < steps && !stop(); ++step) {
    const Matrix gradients = pass.gradients(weights);
    const double progress = step / std::max(steps - 1.0, 1.0);
    for (Index row = 0; row < points.rows(); ++row) {
      step_along(&points(row, 0), &gradients(row, 0),
                 first_step * std::pow(kLastStepShare, progress * progress));
    }
    note(points, pass.forward(points));
  }
}

void ValueIncumbents::evolve(GraphPass& pass, Index goal, Index size, Random& random,
                             const std::function<bool()>& stop) {
  const proof::ValueRegion& region = problem_.region();
  Matrix points(size, points_.cols());
  for (Index row = 0; row < size; ++row) {
    points.row(row) = 3 * random_point(random) - 2 * middle();
  }
  Vector values = Vector::Constant(size, -HUGE_VAL);
  std::vector<Index> order(size);
  for (int step = 1; step <= kMutationSteps && !stop(); ++step) {
    const double progress = static_cast<double>(step) / kMutationSteps;
    const double share = 2 * std::pow(kLastStepShare, progress * progress);
    Matrix moved = points;
    for (Index row = 0; row < size; ++row) {
      for (Index left = random.below(kMostMutations); left >= 0; --left) {
        const Index k = random.below(moved.cols());
        moved(row, k) +=
            share * (random.uniform() - 0.5) * (region.box()[k].high - region.box()[k].low);
      }
      region.project(&moved(row, 0));
    }
    const Matrix outputs = pass.values_at(moved);
    note(moved, outputs);
    for (Index row = 0; row < size; ++row) {
      if (const double value = proof::ValueGraph::sign_of(goal) * outputs(row, goal / 2);
          value > values[row]) {
        values[row] = value;
        points.row(row) = moved.row(row);
      }
    }
    if (step % kStepsPerSelection == 0) {
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(), [&](Index row) { return values[row]; });
      for (Index place = 0; place < size / 2; ++place) {
        points.row(order[size - 1 - place]) = points.row(order[place]);
        values[order[size - 1 - place]] = values[order[place]];
      }
    }
  }
}

Vector ValueIncumbents::random_point(Random& random) const {
  const proof::ValueRegion& region = problem_.region();
  Vector point(points_.cols());
  for (Index k = 0; k < point.size(); ++k) {
    const auto [low, high] = region.box()[k];
    point[k] = region.is_round() ? random.normal() * region.domain().radius()
                                 : low + random.uniform() * (high - low);
  }
  return point;
}

}  // namespace kinkbound
