#include "certify/graph/tested_bound.hpp"

#include "base/narrow.hpp"
#include "base/spectral_estimate.hpp"
#include "certify/graph/cost.hpp"
#include "proof/graph/patches.hpp"
#include "proof/graph/randomised.hpp"
#include "proof/tree/region_checker.hpp"

namespace kinkbound {
namespace {

constexpr Index kFirstTestedRank = 2 * kLanes;
constexpr Index kLargestTestedRank = 8 * kLanes;
/// The iterations keep five numbers for each unit and column.
constexpr Index kMostIteratedEntries = Index{1} << 26;
constexpr double kLeastTestedIterations = 40;
constexpr double kCoarsestRoom = 0.1;
/// For each level, so that a test of a very deep graph ends within its limit of steps.
constexpr double kLeastRoomPerLevel = 2e-5;

/// A pass each way for one vector of doubles, or for two of floats.
double round_trip_work(const proof::GraphProblem& problem) {
  constexpr double kWorkPerEntry = 64;
  return 2 * (pass_work(problem) + kWorkPerEntry * static_cast<double>(problem.first_value.back()));
}

/// Conjugate gradients gain a digit in a number of steps that grows with the root of the condition.
double test_steps(double room_per_level) {
  constexpr double kStepsAtNoCondition = 4;
  return kStepsAtNoCondition / std::sqrt(room_per_level);
}

class TestedSearch {
 public:
  TestedSearch(const TestTask& task, LowRankSolver& low_rank) : task_(task), low_rank_(low_rank) {}

  /// Returns the value, and leaves the radii for `prove`.
  double iterate(Iterate& point, Random& random) {
    constexpr int kIterationsPerLook = 4;
    constexpr double kSettledGain = 0.03;
    constexpr double kCrampedColumns = 0.3;
    const proof::GraphProblem& problem = task_.problem;
    point = random_point(task_.ranges, problem.inputs(),
                         problem.inputs() == 1 ? kLanes : kFirstTestedRank, random);
    low_rank_.start(task_.ranges, task_.slices, point);
    point.directions = {};  // The iterations have their own copy, and memory is scarce.
    const double column_work = round_trip_work(problem) / 2;
    double work = 0;
    double best = 0;
    for (int steps = 0, next_estimate = 0;;) {
      const double before = best;
      for (int i = 0; i < kIterationsPerLook && !problem.stop(); ++i, ++steps) {
        best = std::fmax(best, value_ = low_rank_.step());
        work += column_work * static_cast<double>(point.rank());
      }
      if (!std::isnormal(value_) || problem.stop() || task_.known <= best * (1 + room())) {
        return best;
      }
      const bool spent =
          work >= task_.plan.iteration_work || (steps >= kLeastTestedIterations && task_.stop());
      const double gain = (best / before - 1) / kIterationsPerLook;
      if (!spent && (steps < next_estimate || gain > kSettledGain * room())) {
        continue;
      }
      norm_ = estimate_norm();
      if (spent || !(std::pow(norm_, levels()) > 1 + room())) {
        return best;
      }
      next_estimate = steps + steps / 2;
      if (steps >= kLeastTestedIterations && point.rank() < kLargestTestedRank &&
          2 * work < task_.plan.iteration_work &&
          2 * point.rank() * problem.first_value.back() <= kMostIteratedEntries &&
          low_rank_.weakest_column_share() > kCrampedColumns) {
        low_rank_.save(point);
        point = widened(point, problem.inputs(), 2 * point.rank(), random);
        low_rank_.start(task_.ranges, task_.slices, point);
      }
    }
  }

  /// A refusal means that the estimate was too low.
  void prove() {
    constexpr int kMostTests = 6;
    double step = std::max(room() / levels(), kLeastRoomPerLevel);
    for (int tests = 0; tests < kMostTests && std::isfinite(norm_); ++tests, step *= 3) {
      propose(std::max(norm_, 1.0) * (1 + step));
      if (!(claim_.bound < task_.known) || task_.problem.stop() || task_.prove(claim_)) {
        return;
      }
    }
  }

 private:
  [[nodiscard]] double levels() const { return low_rank_.levels() + 1.0; }
  [[nodiscard]] double room() const {
    return std::max(task_.plan.room, std::min((task_.enough / value_ - 1) / 3, 1.0));
  }

  void propose(double tilt) {
    low_rank_.propose(claim_, std::pow(tilt, std::max(low_rank_.levels(), 1)) - 1);
    claim_.kind = proof::Claim::Kind::randomised;
    claim_.bound = value_ * std::pow(tilt, levels());
  }

  double estimate_norm() {
    constexpr double kMostLanczosProducts = 400;
    propose(1);
    std::optional<proof::DeviationMap> map = proof::map_of_claim(
        task_.problem, task_.ranges, task_.slices, claim_, proof::kSafetyFactorWhenFinding);
    if (!map) {
      return proof::kUnproved;
    }
    const auto apply = [&](const Vector& given, bool transposed) {
      Matrix result = Matrix::Zero(given.size(), 1);
      transposed ? map->backward(result = given) : map->forward(given, result);
      return task_.problem.stop() ? Vector(Vector::Zero(given.size())) : Vector(result);
    };
    Vector start(map->size());
    Random(0).fill_normal(start);
    // The largest singular value may stand alone, and show only after a lull.
    const double products = std::min(test_steps(room() / levels()), kMostLanczosProducts);
    return estimate_spectral_norm(apply, start.normalized(), {0, static_cast<int>(products)}).norm;
  }

  const TestTask& task_;
  LowRankSolver& low_rank_;
  proof::Claim claim_;
  double value_ = 0;
  double norm_ = proof::kUnproved;
};

}  // namespace

double test_work(const proof::GraphProblem& problem, double room) {
  return kLanes * round_trip_work(problem) *
         test_steps(room / (proof::unit_levels(problem).back() + 1));
}

// Half of the work goes to the test.
TestPlan plan_test(const proof::GraphProblem& problem, double work, double least_room) {
  const double excess = test_work(problem, least_room) / (work / 2);
  const double room = std::clamp(least_room * excess * excess, least_room, kCoarsestRoom);
  const double testing = test_work(problem, room);
  const double least_iterations = kLeastTestedIterations * kLanes * round_trip_work(problem);
  return {room, std::max({testing, least_iterations, std::min(work - testing, 4 * testing)}),
          testing + std::max(testing, least_iterations)};
}

double bound_by_test(const TestTask& task, LowRankSolver& low_rank, Iterate& point,
                     Random& random) {
  TestedSearch search(task, low_rank);
  const double value = search.iterate(point, random);
  search.prove();
  low_rank.save(point);
  return value;
}

}  // namespace kinkbound
