#include "certify/ridge/root_bound.hpp"

#include <algorithm>

#include "base/narrow.hpp"

namespace kinkbound {
namespace {

constexpr double kRootTolerance = 5e-4;
constexpr int kMostRootSteps = 1500;
constexpr int kStepsPerCheck = 4;
/// Gains of the value in a step, relative to it, at which the rank is judged and a proof is tried.
constexpr double kNearlyStill = 1e-5;
constexpr double kStill = 4e-7;
constexpr double kShareOfFullRank = 0.2;
constexpr int kFailuresPerRank = 4;
constexpr int kStepsToRecover = 16;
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

/// The least squared distance of a column from the span of those before it, over the mean square.
/// While it is far from 0 the point uses all its columns, and would gain from more.
double weakest_column_share(const LowRank& point) {
  Matrix stacked(point.q.rows() + point.p.rows(), point.q.cols());
  stacked << point.q.cast<double>(), point.p.cast<double>();
  Matrix gram = Matrix::Zero(stacked.cols(), stacked.cols());
  add_gram(gram, transposed(stacked));
  const double mean = gram.diagonal().mean();
  return cholesky(gram) ? gram.diagonal().cwiseAbs2().minCoeff() / mean : 0;
}

}  // namespace

void prove_tightly(proof::RidgeCursor& cursor, proof::Claim& claim, double unreachable,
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

LowRank bound_root(proof::RidgeCursor& cursor, Random& random, const std::function<bool()>& stop) {
  const proof::Factors& factors = cursor.task().factors;
  LowRank point = widened({}, factors, first_rank(factors), random);
  double value = 0;
  Relaxation relaxation;
  relaxation.start(factors, cursor.region(), point);
  proof::Claim claim;
  int failures = 0;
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
    if (steps < next_attempt || gain > kNearlyStill * value) {
      continue;
    }
    relaxation.save(point);
    const Index rank = point.q.cols();
    if (rank < sufficient_rank(factors) &&
        (failures == kFailuresPerRank || weakest_column_share(point) > kShareOfFullRank)) {
      point = widened(point, factors, std::min(2 * rank, sufficient_rank(factors)), random);
      relaxation.start(factors, cursor.region(), point);
      next_attempt = steps + kStepsToRecover;
      failures = 0;
    } else if (gain <= kStill * value) {
      relaxation.propose(claim);
      claim.bound = goal;
      if (cursor.prove(claim, goal)) {
        break;
      }
      next_attempt = steps + steps / 4;
      ++failures;
    }
  }
  const bool cheap = factors.a_size() + factors.b_size() <= kLargestCheapProof;
  relaxation.propose(claim);
  prove_tightly(cursor, claim, value, cheap ? kRootTolerance / 64 : kRootTolerance);
  relaxation.save(point);
  return point;
}

}  // namespace kinkbound
