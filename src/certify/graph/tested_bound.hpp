// A bound by the randomised test, for graphs whose dense ellipsoids would cost too much.
//
// The test needs the bound as well as the radii, and takes the more steps the less room it has.
// Lanczos steps estimate the norm of the radii's map M. Multiplying each radius by t^level, and the
// bound by t^(levels + 1), divides that norm by t at least, so the estimate shows what to claim.
#pragma once

#include "certify/graph/low_rank.hpp"

namespace kinkbound {

/// The multiplications of a test whose room raises the bound by this share.
double test_work(const proof::GraphProblem& problem, double room);

struct TestPlan {
  /// The share of the bound that goes to room for the test. About as much again goes to radii that
  /// have not settled.
  double room;
  /// Multiplications after which the iterations end, settled or not.
  double iteration_work;
  /// All that the bound is expected to take.
  double work;
};

/// The finest plan that takes about `work` multiplications, or the coarsest there is.
TestPlan plan_test(const proof::GraphProblem& problem, double work, double least_room);

struct TestTask {
  const proof::GraphProblem& problem;
  /// Only the slopes are read.
  const proof::Ranges& ranges;
  proof::SliceRange slices;
  TestPlan plan;
  /// Checks a randomised claim, and keeps it if it passes.
  std::function<bool(const proof::Claim&)> prove;
  /// Once it returns true, the iterations end.
  std::function<bool()> stop;
  /// A bound that is proved already, and one that would do as well as the least.
  double known = proof::kUnproved;
  double enough = 0;
};

/// Iterates from a cold start, and proves what the radii allow. Returns the iterations' value. No
/// choice here depends on the test's random vectors, so a seed repeats its bound.
double bound_by_test(const TestTask& task, LowRankSolver& low_rank, Iterate& point, Random& random);

}  // namespace kinkbound
