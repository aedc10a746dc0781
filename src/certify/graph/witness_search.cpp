#include "certify/graph/witness_search.hpp"

#include "certify/graph/cost.hpp"

namespace kinkbound {
namespace {

constexpr size_t kEliteSize = 8;
/// Slopes nearer than this are taken for the same.
constexpr double kSameSlopeShare = 1e-6;

}  // namespace

GraphWitnessSearch::GraphWitnessSearch(const proof::GraphProblem& problem,
                                       const proof::Ranges& ranges, bool on_sphere,
                                       FloatMatrix outputs, double upper, std::uint64_t seed)
    : problem_(problem),
      random_(seed, 1),
      ascent_(BatchedAscent::make(problem, ranges, on_sphere, random_)),
      local_(problem, on_sphere),
      outputs_(std::move(outputs)),
      upper_(upper),
      pair_(local_.any_pair()) {}

bool GraphWitnessSearch::try_point(const Vector& point, const Vector& output) {
  const Vector inside = local_.projected(point);
  if (!inside.allFinite() || !(local_.norm_at(inside, output) > slope_ * (1 + 1e-8))) {
    return false;
  }
  auto found = local_.pair();
  if (!found || !(found->second * (1 - 1e-9) > slope_)) {
    return false;
  }
  pair_ = std::move(found->first);
  slope_ = found->second * (1 - 1e-9);
  return true;
}

std::vector<Candidate> GraphWitnessSearch::sampled_starts(int batches) {
  if (batches == 0) {
    return ascent_->random_starts(outputs_, random_);
  }
  std::vector<Candidate> steepest;
  for (int i = 0; i < batches; ++i) {
    std::vector<Candidate> batch = ascent_->random_starts(outputs_, random_);
    ascent_->measure(batch);
    std::ranges::move(batch, std::back_inserter(steepest));
  }
  std::ranges::stable_sort(steepest, std::greater(), &Candidate::slope);
  steepest.resize(ascent_->width());
  return steepest;
}

std::vector<Candidate> GraphWitnessSearch::elite_starts(double shake) {
  std::vector<Candidate> batch;
  for (Index c = 0; c < ascent_->width(); ++c) {
    batch.push_back(elite_[c % 2 == 0 ? 0 : random_.below(std::ssize(elite_))]);
    batch.back().slope = 0;
    ascent_->shake(batch.back(), shake * random_.uniform(), random_);
  }
  return batch;
}

// Climbs take turns: a bold one from fresh points, a gentle one from the steepest of many samples,
// and after each of these one that refines the best points.
int GraphWitnessSearch::climb_once(int steps, const std::function<bool()>& stop) {
  const bool fresh = climbs_ % 2 == 0 || elite_.empty();
  const bool sampled = fresh && (climbs_ % 4 == 2 || problem_.inputs() <= TUNE("FEW", 8));
  const double care = climbs_ < 2 ? 1 : std::exp2(-3 * random_.uniform() + 1);
  ++climbs_;
  AscentSchedule schedule{
      steps, {TUNE("S0", 1) * care, TUNE("S1", 0.03)}, {TUNE("R0", 0.4), TUNE("R1", 0.03)}};
  std::vector<Candidate> batch;
  if (fresh) {
    batch = sampled_starts(sampled ? steps / 2 : 0);
  } else {
    batch = elite_starts(TUNE("SHAKE", 0.3) * care);
  }
  if (sampled || !fresh) {
    schedule = {steps,
                {TUNE("T0", 0.1) * care, TUNE("T1", 0.005)},
                {TUNE("Q0", 0.1) * care, TUNE("Q1", 0.003)}};
  }
  ascent_->climb(batch, schedule, stop);
  if (stop()) {
    ascent_->measure(batch);
  }
  if (getenv("KB_WTRACE")) {
    auto s = batch;
    std::ranges::sort(s, std::greater(), &Candidate::slope);
    fprintf(stderr, "climb %d fresh %d sampled %d care %.2f best %.6g median %.6g\n", climbs_,
            fresh, sampled, care, s[0].slope, s[s.size() / 2].slope);
  }
  std::ranges::move(batch, std::back_inserter(elite_));
  std::ranges::stable_sort(elite_, std::greater(), &Candidate::slope);
  const auto repeats = std::ranges::unique(elite_, [](const Candidate& a, const Candidate& b) {
    return b.slope >= a.slope * (1 - kSameSlopeShare);
  });
  elite_.erase(repeats.begin(), repeats.end());
  elite_.resize(std::min(elite_.size(), kEliteSize));
  return sampled ? steps * 3 / 2 : steps;
}

void GraphWitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  // The first round is part of every run. It stops early where the bound leaves little to gain.
  const double kFirstRoundWork = TUNE("WORK", 4e9);
  const double kNearEnough = TUNE("NEAR", 0.95);
  constexpr double kLongestClimbWork = 3e10;
  constexpr int kMostFirstClimbs = 24;
  const double growth = std::exp2(std::min(rounds_, 6));
  const double step_work = ascent_->step_work();
  const auto steps = static_cast<int>(
      std::clamp(kLongestClimbWork / step_work, 3.0, TUNE("STEPS", 40) * std::sqrt(growth)));
  const double goal = rounds_ == 0 ? std::min(enough, kNearEnough * upper_) : enough;
  const auto try_best = [&] {
    if (elite_[0].slope > tried_ || slope_ == 0) {
      tried_ = elite_[0].slope;
      try_point(ascent_->point_of(elite_[0]), elite_[0].output);
    }
  };
  double work = 0;
  for (int climb = 0; climb < kMostFirstClimbs && work < kFirstRoundWork * growth; ++climb) {
    work += climb_once(steps, stop) * step_work;
    if (stop() || elite_[0].slope >= enough || (elite_[0].slope >= goal && climb > 0)) {
      break;
    }
  }
  try_best();
  ++rounds_;
}

}  // namespace kinkbound
