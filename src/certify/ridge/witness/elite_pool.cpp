#include "certify/ridge/witness/elite_pool.hpp"

#include <algorithm>
#include <cmath>

#include "certify/ridge/witness/polish.hpp"
#include "certify/ridge/witness/sphere.hpp"

namespace kinkbound::witness {

ElitePool::ElitePool(const SearchProblem& problem)
    : problem_(problem), best_{problem.region.plain_pair()} {
  if (problem.form.input_count() > 0) {
    best_.slope = pair_slope(problem, best_.points);
  }
}

void ElitePool::polish_and_note(Candidate& candidate, double work) {
  if (problem_.any_smooth) {
    climb_smooth(problem_, candidate,
                 work > 0 ? problem_.passes(tuning::kSmoothClimbSteps.times(work))
                          : tuning::kLeastSmoothClimbSteps);
  }
  cross_kinks(problem_, candidate, problem_.passes(tuning::kCrossings.times(work)));
  if (problem_.region.sphere()) {
    slide_on_sphere(problem_, candidate, problem_.passes(tuning::kSphereSlides.times(work)));
  }
  if (candidate.value > best_.slope * tuning::kPairGain) {
    note(pair_around(problem_, candidate));
  }
  // A cell too thin to hold a pair is no place to search from.
  if (candidate.value <= tuning::kThinCell * best_.slope) {
    add_leader(candidate);
  }
}

void ElitePool::note(SteepPair pair) {
  if (pair.slope > best_.slope) {
    best_ = std::move(pair);
  }
}

void ElitePool::add_leader(const Candidate& candidate) {
  const auto alike = [&](const Candidate& other) {
    return std::abs(other.q.dot(candidate.q)) >
           tuning::kAlike * other.q.norm() * candidate.q.norm();
  };
  const auto place = std::ranges::find_if(
      leaders_, [&](const Candidate& other) { return other.value < candidate.value; });
  if (std::any_of(leaders_.begin(), place, alike)) {
    return;
  }
  const auto after = leaders_.insert(place, candidate) + 1;
  leaders_.erase(std::remove_if(after, leaders_.end(), alike), leaders_.end());
  leaders_.resize(std::min<std::size_t>(leaders_.size(), tuning::kLeaders));
}

}  // namespace kinkbound::witness
