#include "certify/root_bound.hpp"

#include <algorithm>

#include "base/narrow.hpp"

namespace kinkbound {
namespace {

constexpr double kRootTolerance = 5e-4;
constexpr int kMostRootSteps = 1500;
constexpr int kStepsPerCheck = 4;
/// An attempt at a proof waits until the value gains less than this share of the tolerance a step.
constexpr double kFirstPatience = 1e-3;
constexpr int kAttemptsPerRank = 3;
constexpr Index kLargestCheapProof = 128;

/// The semidefinite program has a solution of this rank.
Index sufficient_rank(const proof::Factors& factors) {
  const Index size = factors.a_size() + factors.b_size();
  const Index constraints = factors.a->rows() + (factors.summed ? size : 1);
  return padded(std::min(size, static_cast<Index>(std::sqrt(2 * constraints)) + 1));
}

/// Trained networks with few outputs have solutions of low rank; wide random ones do not.
Index first_rank(const proof::Factors& factors) {
  const Index narrow_side = std::min({factors.a_size(), factors.b_size(), factors.a->rows()});
  return std::min(sufficient_rank(factors), padded(narrow_side / 16 + 1));
}

}  // namespace

void prove_tightly(proof::Cursor& cursor, proof::Claim& claim, double unreachable,
                   double tolerance) {
  constexpr int kMostAttempts = 80;
  double low = std::max(unreachable, cursor.task().factors.slack);
  double step = tolerance;
  for (int attempt = 0; attempt < kMostAttempts && cursor.bound() > low * (1 + 1.5 * tolerance);
       ++attempt) {
    claim.bound = std::min(low * (1 + step), (low + cursor.bound()) / 2);
    if (!cursor.prove(claim, claim.bound)) {
      low = claim.bound;
      step *= 4;
    }
  }
}

LowRank bound_root(proof::Cursor& cursor, Random& random, const std::function<bool()>& stop) {
  const proof::Factors& factors = cursor.task().factors;
  LowRank point = widened({}, factors, first_rank(factors), random);
  double value = 0;
  Relaxation relaxation;
  relaxation.start(factors, cursor.region(), point);
  proof::Claim claim;
  double patience = kFirstPatience;
  int attempts = 0;
  int next_attempt = 0;
  for (int steps = 0; steps < kMostRootSteps && (steps == 0 || !stop());) {
    const double before = value;
    for (int i = 0; i < kStepsPerCheck; ++i, ++steps) {
      value = std::max(value, relaxation.step());
    }
    const double goal = value * (1 + kRootTolerance) + 8 * factors.slack;
    if (cursor.bound() <= goal) {
      break;
    }
    const double gain = (value - before) / kStepsPerCheck;
    if (steps < next_attempt || gain > patience * kRootTolerance * value) {
      continue;
    }
    relaxation.propose(claim);
    claim.bound = goal;
    if (cursor.prove(claim, goal)) {
      break;
    }
    patience /= 3;
    next_attempt = steps + steps / 3;
    const Index rank = point.q.cols();
    if (++attempts % kAttemptsPerRank == 0 && rank < sufficient_rank(factors)) {
      relaxation.save(point);
      point = widened(point, factors, std::min(2 * rank, sufficient_rank(factors)), random);
      relaxation.start(factors, cursor.region(), point);
      patience = kFirstPatience;
      next_attempt = steps + steps / 2;
    }
  }
  const bool cheap = factors.a_size() + factors.b_size() <= kLargestCheapProof;
  relaxation.propose(claim);
  prove_tightly(cursor, claim, value, cheap ? kRootTolerance / 64 : kRootTolerance);
  relaxation.save(point);
  return point;
}

}  // namespace kinkbound
