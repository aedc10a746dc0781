#include "certify/couplings/advisor.hpp"

#include "certify/graph/cost.hpp"
#include "certify/graph/tested_bound.hpp"

namespace kinkbound {
namespace {

/// A ball's radius only sets how much wider than the truth the slopes are.
constexpr double kToleranceOfABall = 0.02;
/// An iteration's gain, as a share of the tolerance, at which forms are compared, and a proof is
/// tried.
constexpr double kGainToCompare = 1;
constexpr double kGainToProve = 0.02;
constexpr double kLeastRoom = 4e-3;
constexpr int kIterationsPerCheck = 4;
constexpr int kMostIterations = 600;
constexpr int kMostAttempts = 8;
constexpr Index kLargestRank = 32;
constexpr double kCrampedShare = 0.15;

constexpr int kDirectionSteps = 20;
constexpr Index kLongestDirection = 512;

}  // namespace

void TangentAdvisor::settle(Solution& solution, proof::SliceRange slices, const Goal& goal,
                            double gain) {
  LowRankSolver& low_rank = *solution.low_rank;
  for (int steps = 0; steps < kMostIterations; steps += kIterationsPerCheck) {
    const double before = solution.value;
    for (int i = 0; i < kIterationsPerCheck; ++i) {
      solution.value = std::fmax(solution.value, low_rank.step());
    }
    const double tolerance = std::max(goal.tolerance, goal.enough / solution.value - 1);
    if (!(solution.value <= goal.useless) || stop_()) {
      return;
    }
    if (solution.value > before * (1 + kIterationsPerCheck * gain * tolerance)) {
      continue;
    }
    const Index rank = solution.point.rank();
    if (gain > kGainToProve || rank >= kLargestRank ||
        rank * rank >= 2 * std::ssize(low_rank.unstable_units()) ||
        !(low_rank.weakest_column_share() > kCrampedShare + 15 * tolerance)) {
      return;
    }
    low_rank.save(solution.point);
    solution.point = widened(solution.point, solution.graph->problem.inputs(), 2 * rank, random_);
    low_rank.start(solution.graph->ranges, slices, solution.point);
    solution.value = 0;
  }
}

std::optional<TangentAdvisor::Solution> TangentAdvisor::best_forms(proof::TangentTask& task,
                                                                   const Goal& goal) {
  std::optional<Solution> best;
  for (const auto forms : task.useful_forms()) {
    const proof::TangentGraph* graph = task.graph(forms);
    if (graph == nullptr) {
      break;
    }
    Solution solution{forms, graph, LowRankSolver::make(graph->problem),
                      random_point(graph->ranges, graph->problem.inputs(), kLanes, random_)};
    solution.low_rank->start(graph->ranges, task.part(), solution.point);
    Goal rough = goal;
    rough.useless = best ? std::min(best->value, goal.useless) : goal.useless;
    settle(solution, task.part(), rough, kGainToCompare);
    // A form whose iterations were cut short at `useless` may only look better.
    if (!best || (solution.value < best->value && solution.value <= goal.useless)) {
      best = std::move(solution);
    }
    if (best->value < goal.enough || stop_()) {
      break;
    }
  }
  return best;
}

// False if dense ellipsoids are the better way.
bool TangentAdvisor::prove_by_test(proof::TangentTask& task, Solution& solution, const Goal& goal) {
  constexpr double kWorkOfATest = 1e11;
  // A proof with no randomness is preferred while it is quick. Where few units matter, as on the
  // small regions of these graphs, a test takes far fewer steps than it plans for.
  constexpr double kQuickDenseWork = 5e9;
  constexpr double kShareOfThePlan = 0.25;
  const auto& [tangents, ranges, origins] = *solution.graph;
  const TestPlan plan = plan_test(tangents, kWorkOfATest, std::max(goal.tolerance, kLeastRoom));
  const EllipsoidCost dense = ellipsoid_cost(tangents, ranges, tangents.inputs());
  const bool affordable = affords_ellipsoids(tangents, dense);
  if (affordable &&
      dense.multiplications < std::max(kQuickDenseWork, kShareOfThePlan * plan.work)) {
    return false;
  }
  const auto prove = [&](const proof::Claim& claim) {
    return task.prove(solution.forms, claim) < proof::kUnproved;
  };
  solution.value = bound_by_test(
      {tangents, ranges, task.part(), plan, prove, stop_, proof::kUnproved, goal.enough},
      *solution.low_rank, solution.point, random_);
  return task.bound() < proof::kUnproved || !affordable;
}

// The radii are widened until the checker takes them.
void TangentAdvisor::prove(proof::TangentTask& task, Solution& solution, const Goal& goal) {
  constexpr double kSlackOfASum = 0.05;
  const bool sum = is_sum(solution.graph->problem, task.part());
  Goal own = goal;
  if (sum) {
    own = {kSlackOfASum};
  }
  if (solution.value <= own.useless && prove_by_test(task, solution, own)) {
    return;
  }
  proof::Claim claim;
  double slack = 0;
  // Radii that barely pass one test can spoil the bound after it.
  const auto is_good = [&] {
    return task.bound() <= std::max(own.enough, solution.value * (1 + (sum ? 1e100 : 3 * slack)));
  };
  for (int attempt = 0; attempt < kMostAttempts && !is_good(); ++attempt) {
    settle(solution, task.part(), own, kGainToProve / (1 + attempt));
    if (solution.value > own.useless || (own.useless < proof::kUnproved && attempt > 2)) {
      return;
    }
    const double room = std::min(own.enough / solution.value - 1, 1.0);
    slack = attempt == 0 ? std::max(own.tolerance, 0.6 * room) : 3 * slack + slack * slack;
    solution.low_rank->propose(claim, slack);
    task.prove(solution.forms, claim);
  }
}

void TangentAdvisor::solve_ball(proof::TangentTask& task) {
  const Goal goal{kToleranceOfABall};
  if (std::optional<Solution> solution = best_forms(task, goal)) {
    prove(task, *solution, goal);
  }
}

void TangentAdvisor::solve_jacobian(proof::TangentTask& task) {
  findings_ = {};
  if (std::optional<Solution> solution = best_forms(task, goal_)) {
    prove(task, *solution, goal_);
    note_findings(*solution);
  }
}

void TangentAdvisor::note_findings(const Solution& solution) {
  const proof::GraphProblem& tangents = solution.graph->problem;
  findings_ = {
      .value = solution.value,
      .outputs = solution.low_rank->p(),
      .work =
          pass_work(tangents) +
          std::min(
              ellipsoid_cost(tangents, solution.graph->ranges, tangents.inputs()).multiplications,
              test_work(tangents, kLeastRoom))};
  const std::span<const std::int32_t> units = solution.low_rank->unstable_units();
  double total = 0;
  for (Index i = 0; i < std::ssize(units); ++i) {
    const double score = std::fmax(solution.low_rank->score(i), 0);
    const Index node = tangents.node_of(units[i]);
    total += score;
    if (const Index origin = solution.graph->origins[node];
        origin >= 0 && score > findings_.share) {
      findings_.unit = problem_.first_unit[origin] + units[i] - tangents.first_unit[node];
      findings_.share = score;
    }
  }
  findings_.share /= total;
}

// Gilbert's steps towards the point of the relaxed image that is nearest to 0. The point of it that
// is least far along a direction is the gradient of its support, here by differences.
Vector TangentAdvisor::direction(const Vector& start,
                                 const proof::CouplingAdvice::Support& support) {
  constexpr double kNudge = 1e-5;
  const Index size = start.size();
  Vector nearest = start;
  Vector best;
  double farthest = 0;
  for (int step = 0; step < kDirectionSteps && size <= kLongestDirection && !stop_(); ++step) {
    const Vector direction = nearest.norm() > 0 ? nearest.normalized() : Vector::Ones(size);
    Matrix nudged = direction.replicate(1, size + 1);
    nudged.diagonal().array() += kNudge;
    const Vector found = support(nudged);
    if (!found.allFinite()) {
      break;
    }
    if (found[size] > farthest) {
      farthest = found[size];
      best = direction;
    }
    const Vector extreme = (found.head(size).array() - found[size]) / kNudge;
    const Vector way = extreme - nearest;
    const double share = step == 0 && start.isZero(0) ? 1 : -nearest.dot(way) / way.squaredNorm();
    if (!(share > 1e-4)) {
      break;
    }
    nearest += std::min(share, 1.0) * way;
  }
  return best;
}

}  // namespace kinkbound
