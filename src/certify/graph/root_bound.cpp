#include "certify/graph/root_bound.hpp"

#include "base/narrow.hpp"
#include "certify/graph/cost.hpp"
#include "proof/arithmetic/spectral_norm.hpp"

namespace kinkbound {
namespace {

constexpr int kIterationsPerCheck = 4;
constexpr Index kLargestRank = 64;
/// Multiplications for the iterations of one region: this many, or a few times what a proof takes.
constexpr double kLeastIterationWork = 4e10;
constexpr double kIterationWorkPerProof = 6;
constexpr int kMostIterations = 3000;
/// A proof that fails is lost, so a costly one waits for iterations that have settled.
constexpr double kCostlyProof = 1e10;
constexpr double kIterationShareOfAProof = 0.05;
constexpr double kNoGain = 1e-7;
/// An iteration's gain, as a share of the tolerance, at which the rank is judged, and a proof is
/// tried.
constexpr double kNearlySettled = 0.1;
constexpr double kSettled = 0.01;
constexpr double kSettledForACostlyProof = 0.002;
/// The weakest column's share above which the rank doubles. A coarse bound needs fewer columns.
constexpr double kCrampedShare = 0.15;
constexpr double kCrampedSharePerTolerance = 15;
constexpr double kSlackOfTheTolerance = 0.85;

/// Equal weights within each node, scaled so that its test passes with room (ECLipsE-Fast).
void prove_with_equal_weights(proof::GraphCursor& cursor, proof::Claim& claim) {
  const proof::GraphProblem& problem = cursor.region().problem();
  if (problem.stop() ||
      !affords_ellipsoids(problem, ellipsoid_cost(problem, cursor.ranges(), problem.inputs()))) {
    return;
  }
  claim.kind = proof::Claim::Kind::ellipsoid;
  std::ranges::fill(claim.scales, 1);
  proof::EllipsoidBound trial(problem, proof::kSafetyFactorWhenFinding);
  const double bound = trial.prove(
      cursor.ranges(), cursor.region().slices(), claim, [](const Matrix& rows, Vector& radii) {
        radii.setConstant(std::sqrt(2.0) * proof::SpectralNorm(rows, 1).tight_bound());
      });
  if (bound < cursor.bound()) {
    for (size_t i = 0; i < claim.radii.size(); ++i) {
      claim.radii[i].radius = trial.radii()[i];
    }
    cursor.prove(claim, 0);
  }
}

/// Wide layers have solutions of high rank, unless they were trained. Columns that are added late
/// grow slowly, so where a proof costs far more than iterations, they start with plenty.
Index first_iteration_rank(const proof::GraphProblem& problem, Index unstable, double proof) {
  constexpr Index kManyUnits = 8000;
  constexpr double kManyPasses = 2000;
  if (problem.inputs() == 1 || unstable < kManyUnits) {
    return kLanes;
  }
  return proof > kManyPasses * pass_work(problem) ? 4 * kLanes : 2 * kLanes;
}

bool needs_more_columns(const LowRankSolver& low_rank, Index rank, double tolerance, int failures) {
  const bool cramped = failures >= 3 || low_rank.weakest_column_share() >
                                            kCrampedShare + kCrampedSharePerTolerance * tolerance;
  return cramped && rank < kLargestRank && rank * rank < 2 * std::ssize(low_rank.unstable_units());
}

/// `work` is what the iterations have cost so far, and `proof` what a proof does.
bool has_settled(double gain, double tolerance, double work, double proof) {
  return gain <= (proof > kCostlyProof ? kSettledForACostlyProof : kSettled) * tolerance &&
         (work > kIterationShareOfAProof * proof || gain < kNoGain);
}

/// Widens the radii until the checker takes them.
void prove_at_any_cost(proof::GraphCursor& cursor, const LowRankSolver& low_rank, double value,
                       double slack, int attempts) {
  proof::Claim claim;
  for (; attempts > 0 && cursor.bound() > value * (1 + slack);
       --attempts, slack = 3 * slack + slack * slack) {
    low_rank.propose(claim, slack);
    if (cursor.prove(claim, proof::kUnproved)) {
      return;
    }
  }
  if (!(cursor.bound() <= value * (1 + slack)) || attempts == 0) {
    low_rank.propose(claim, 0);
    prove_with_equal_weights(cursor, claim);
  }
}

}  // namespace

double bound_from_scratch(proof::GraphCursor& cursor, LowRankSolver& low_rank, const RootGoal& goal,
                          Iterate& point, Random& random, const std::function<bool()>& stop) {
  const proof::GraphProblem& problem = cursor.region().problem();
  const proof::Ranges& ranges = cursor.ranges();
  const proof::SliceRange slices = cursor.region().slices();
  const Index unstable =
      std::ranges::count_if(ranges.units, std::not_fn(&proof::UnitBounds::stable));
  const double proof = proof_work(problem, ranges, problem.slices.inputs(slices).groups());
  const double column_work = 2 * pass_work(problem);
  const double most_work = std::max(kLeastIterationWork, kIterationWorkPerProof * proof);

  point = random_point(ranges, problem.inputs(), first_iteration_rank(problem, unstable, proof),
                       random);
  low_rank.start(ranges, slices, point);
  proof::Claim claim;
  double value = 0;
  double work = 0;
  int next_attempt = 0;
  int failures = 0;
  bool proved = false;
  for (int steps = 0; steps < kMostIterations && work < most_work && (steps == 0 || !stop());) {
    const double before = value;
    for (int i = 0; i < kIterationsPerCheck; ++i, ++steps) {
      value = std::fmax(value, low_rank.step());
    }
    work += kIterationsPerCheck * column_work * static_cast<double>(point.rank());
    const double tolerance = std::max(goal.tolerance, std::min(goal.enough / value - 1, 1.0));
    const double gain = (value / before - 1) / kIterationsPerCheck;
    if (!(cursor.bound() > value * (1 + tolerance)) || !std::isnormal(value)) {
      break;
    }
    if (steps < next_attempt || gain > kNearlySettled * tolerance) {
      continue;
    }
    if (needs_more_columns(low_rank, point.rank(), goal.tolerance, failures)) {
      low_rank.save(point);
      point = widened(point, problem.inputs(), 2 * point.rank(), random);
      low_rank.start(ranges, slices, point);
      next_attempt = steps + 4 * kIterationsPerCheck;
      failures = 0;
    } else if (has_settled(gain, tolerance, work, proof)) {
      low_rank.propose(claim, kSlackOfTheTolerance * tolerance);
      const bool passed = cursor.prove(claim, proof::kUnproved);
      // Over several slices the value is of their sum, and says nothing of how tight the bound is.
      proved = proved || passed;
      if (passed && (is_sum(problem, slices) || cursor.bound() <= value * (1 + tolerance))) {
        break;
      }
      work += proof;
      next_attempt = steps + steps / 3;
      ++failures;
    }
  }
  if (!proved && !problem.stop()) {
    prove_at_any_cost(cursor, low_rank, value, 2 * goal.tolerance, proof < 1e9 ? 10 : 4);
  }
  low_rank.save(point);
  return value;
}

}  // namespace kinkbound
