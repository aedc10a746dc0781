#include "certify/graph/root_bound.hpp"

#include "base/narrow.hpp"
#include "certify/graph/cost.hpp"
#include "proof/arithmetic/spectral_norm.hpp"

namespace kinkbound {
namespace {

constexpr int kSweepsPerCheck = 4;
constexpr Index kLargestRank = 64;
/// Multiplications for the sweeps of one region: this many, or a few times what a proof takes.
constexpr double kLeastSweepWork = 4e10;
constexpr double kSweepWorkPerProof = 6;
constexpr int kMostSweeps = 3000;
/// A proof that fails is lost, so a costly one waits for sweeps that have settled.
constexpr double kCostlyProof = 1e10;
constexpr double kSweepShareOfAProof = 0.05;
constexpr double kNoGain = 1e-7;
/// A sweep's gain, as a share of the tolerance, at which the rank is judged, and a proof is tried.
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
      cursor.ranges(), cursor.region().lines(), claim, [](const Matrix& rows, Vector& radii) {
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
/// grow slowly, so where a proof costs far more than sweeps, they start with plenty.
Index first_sweep_rank(const proof::GraphProblem& problem, Index unstable, double proof) {
  constexpr Index kManyUnits = 8000;
  constexpr double kManyPasses = 2000;
  if (problem.inputs() == 1 || unstable < kManyUnits) {
    return kLanes;
  }
  return proof > kManyPasses * pass_work(problem) ? 4 * kLanes : 2 * kLanes;
}

bool needs_more_columns(const Sweeps& sweeps, Index rank, double tolerance, int failures) {
  const bool cramped = failures >= 3 || sweeps.weakest_column_share() >
                                            kCrampedShare + kCrampedSharePerTolerance * tolerance;
  return cramped && rank < kLargestRank && rank * rank < 2 * std::ssize(sweeps.unstable_units());
}

/// `work` is what the sweeps have cost so far, and `proof` what a proof does.
bool has_settled(double gain, double tolerance, double work, double proof) {
  return gain <= (proof > kCostlyProof ? kSettledForACostlyProof : kSettled) * tolerance &&
         (work > kSweepShareOfAProof * proof || gain < kNoGain);
}

/// Widens the radii until the checker takes them.
void prove_at_any_cost(proof::GraphCursor& cursor, const Sweeps& sweeps, double value, double slack,
                       int attempts) {
  proof::Claim claim;
  for (; attempts > 0 && cursor.bound() > value * (1 + slack);
       --attempts, slack = 3 * slack + slack * slack) {
    sweeps.propose(claim, slack);
    if (cursor.prove(claim, proof::kUnproved)) {
      return;
    }
  }
  if (!(cursor.bound() <= value * (1 + slack)) || attempts == 0) {
    sweeps.propose(claim, 0);
    prove_with_equal_weights(cursor, claim);
  }
}

}  // namespace

double bound_from_scratch(proof::GraphCursor& cursor, Sweeps& sweeps, const RootGoal& goal,
                          SweepPoint& point, Random& random, const std::function<bool()>& stop) {
  const proof::GraphProblem& problem = cursor.region().problem();
  const proof::Ranges& ranges = cursor.ranges();
  const proof::LineRange lines = cursor.region().lines();
  const Index unstable =
      std::ranges::count_if(ranges.units, std::not_fn(&proof::UnitBounds::stable));
  const double proof = proof_work(problem, ranges, problem.lines.inputs(lines).groups());
  const double column_work = 2 * pass_work(problem);
  const double most_work = std::max(kLeastSweepWork, kSweepWorkPerProof * proof);

  point =
      random_point(ranges, problem.inputs(), first_sweep_rank(problem, unstable, proof), random);
  sweeps.start(ranges, lines, point);
  proof::Claim claim;
  double value = 0;
  double work = 0;
  int next_attempt = 0;
  int failures = 0;
  bool proved = false;
  for (int steps = 0; steps < kMostSweeps && work < most_work && (steps == 0 || !stop());) {
    const double before = value;
    for (int i = 0; i < kSweepsPerCheck; ++i, ++steps) {
      value = std::fmax(value, sweeps.step());
    }
    work += kSweepsPerCheck * column_work * static_cast<double>(point.rank());
    const double tolerance = std::max(goal.tolerance, std::min(goal.enough / value - 1, 1.0));
    const double gain = (value / before - 1) / kSweepsPerCheck;
    if (!(cursor.bound() > value * (1 + tolerance)) || !std::isnormal(value)) {
      break;
    }
    if (steps < next_attempt || gain > kNearlySettled * tolerance) {
      continue;
    }
    if (needs_more_columns(sweeps, point.rank(), goal.tolerance, failures)) {
      sweeps.save(point);
      point = widened(point, problem.inputs(), 2 * point.rank(), random);
      sweeps.start(ranges, lines, point);
      next_attempt = steps + 4 * kSweepsPerCheck;
      failures = 0;
    } else if (has_settled(gain, tolerance, work, proof)) {
      sweeps.propose(claim, kSlackOfTheTolerance * tolerance);
      const bool passed = cursor.prove(claim, proof::kUnproved);
      // Over several lines the value is of their sum, and says nothing of how tight the bound is.
      proved = proved || passed;
      if (passed && (is_sum(problem, lines) || cursor.bound() <= value * (1 + tolerance))) {
        break;
      }
      work += proof;
      next_attempt = steps + steps / 3;
      ++failures;
    }
  }
  if (!proved && !problem.stop()) {
    prove_at_any_cost(cursor, sweeps, value, 2 * goal.tolerance, proof < 1e9 ? 10 : 4);
  }
  sweeps.save(point);
  return value;
}

}  // namespace kinkbound
