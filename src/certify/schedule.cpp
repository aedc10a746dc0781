#include "certify/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace kinkbound {

double Schedule::next_threshold(const Progress& progress) {
  constexpr double kLeastStep = 1e-9;
  constexpr double kSlowNodeWork = 3e7;
  constexpr double kFarTarget = 1.1;
  if (!std::isfinite(progress.bound)) {
    return progress.target;
  }
  if (!dive_nodes_) {
    threshold_ = next_on_a_line(progress, kLeastStep * progress.bound);
    // Few slow nodes fit in a run, so a pass that went straight for a far target might never end.
    if (node_work_ > kSlowNodeWork && progress.bound > kFarTarget * progress.target) {
      threshold_ =
          std::max(threshold_, progress.bound * std::cbrt(progress.target / progress.bound));
    }
    return threshold_;
  }
  const double floor = std::log(std::max(progress.target, kLeastStep * progress.bound));
  const double next =
      next_on_a_line({std::log(progress.bound), floor, progress.nodes - *dive_nodes_}, kLeastStep);
  return next == floor ? progress.target : std::exp(next);
}

double Schedule::next_on_a_line(const Progress& progress, double least_step) {
  constexpr double kFirstShare = 1.0 / 16;
  // An unfinished pass is mostly lost, so passes grow less once seconds of work are at stake.
  constexpr double kLeastGrowth = 2;
  constexpr double kMostGrowth = 6;
  constexpr double kAffordableWork = 8e10;
  // The first passes after a dive cost nothing, and a step that doubled would overshoot.
  constexpr double kFirstStepAfterADive = 0.1;
  const double most_step_growth = dive_nodes_ ? 1.3 : 2;
  if (step_ == 0) {
    step_ = kFirstShare * (progress.bound - progress.target);
    step_ = dive_nodes_ ? std::min(step_, kFirstStepAfterADive) : step_;
    threshold_ = progress.bound;
  } else {
    const double affordable = kAffordableWork / (node_work_ * (progress.nodes + 1));
    const double wanted = std::log(std::clamp(affordable, kLeastGrowth, kMostGrowth));
    const double seen = std::log((progress.nodes + 8) / (nodes_ + 8));
    step_ *= std::min(wanted / std::max(seen, 1e-9), most_step_growth);
  }
  nodes_ = progress.nodes;
  threshold_ = std::min(threshold_, progress.bound) - std::max(step_, least_step);
  // A last pass that is much smaller than this one is not worth its overhead.
  if (threshold_ < progress.target + step_ / 4) {
    threshold_ = progress.target;
  }
  return threshold_;
}

}  // namespace kinkbound
