#include "certify/graph/witness_search.hpp"

#include "certify/graph/cost.hpp"

namespace kinkbound {
namespace {

constexpr size_t kEliteSize = 8;
constexpr AscentSchedule kBoldClimb{0, {1, 0.03}, {0.4, 0.03}};
constexpr AscentSchedule kGentleClimb{0, {0.1, 0.005}, {0.1, 0.003}};
constexpr double kLargeGraphWork = 1e7;
constexpr double kShake = 0.3;
/// With so few inputs, samples come near enough to the steep cells.
constexpr Index kMostInputsToSample = 8;
/// Each round may take twice the multiplications of the last, up to a limit.
constexpr double kFirstRoundWork = 4e9;
constexpr int kMostDoublings = 6;
constexpr double kLongestClimbWork = 1e10;
constexpr int kMostClimbs = 24;
/// The first round ends after so many climbs in a row with no real gain: fewer if a tree follows.
constexpr int kPatienceAlone = 10;
constexpr int kPatienceBeforeATree = 1;
constexpr double kRealGain = 1.001;
constexpr double kFirstSteps = 40;
/// Shares of the upper bound that end the first round: the second only if the first batch agrees.
constexpr double kNearEnough = 0.97;
constexpr double kFairlyNear = 0.9;
constexpr double kAgreement = 0.98;
/// Slopes nearer than this are taken for the same.
constexpr double kSameSlopeShare = 1e-6;

bool is_on_sphere(const CertifyOptions& options) {
  return options.question.domain.kind() == Domain::Kind::sphere;
}

}  // namespace

GraphWitnessSearch::GraphWitnessSearch(const proof::GraphProblem& problem,
                                       const proof::Ranges& ranges, FloatMatrix outputs,
                                       double upper, const CertifyOptions& options)
    : problem_(problem),
      random_(options.seed, 1),
      ascent_(abandoned() ? nullptr
                          : BatchedAscent::make(problem, ranges, is_on_sphere(options), random_)),
      best_(problem, is_on_sphere(options)),
      outputs_(std::move(outputs)),
      upper_(upper),
      first_patience_(options.quick ? kPatienceAlone : kPatienceBeforeATree) {}

// In a large graph even one look at a point takes too long for a caller who has asked to stop.
bool GraphWitnessSearch::abandoned() const {
  return pass_work(problem_) > kLargeGraphWork && problem_.stop();
}

std::vector<Candidate> GraphWitnessSearch::sampled_starts(int batches) {
  if (batches == 0) {
    return ascent_->random_starts(outputs_, random_);
  }
  std::vector<Candidate> steepest;
  for (int i = 0; i < batches && (i == 0 || !problem_.stop()); ++i) {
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
  const bool sampled = fresh && (climbs_ % 4 == 2 || problem_.inputs() <= kMostInputsToSample);
  const double care = climbs_ < 2 ? 1 : std::exp2(-3 * random_.uniform() + 1);
  ++climbs_;
  std::vector<Candidate> batch =
      fresh ? sampled_starts(sampled ? steps / 2 : 0) : elite_starts(kShake * care);
  AscentSchedule schedule = fresh && !sampled ? kBoldClimb : kGentleClimb;
  schedule.steps = steps;
  schedule.smoothing.first *= care;
  schedule.step_size.first *= fresh && !sampled ? 1 : care;
  ascent_->climb(batch, schedule, stop);
  if (stop() && pass_work(problem_) <= kLargeGraphWork) {
    ascent_->measure(batch);
  }
  std::ranges::move(batch, std::back_inserter(elite_));
  std::ranges::stable_sort(elite_, std::greater(), &Candidate::slope);
  const auto repeats =
      std::unique(elite_.begin(), elite_.end(), [](const Candidate& a, const Candidate& b) {
        return b.slope >= a.slope * (1 - kSameSlopeShare);
      });
  elite_.erase(repeats, elite_.end());
  elite_.resize(std::min(elite_.size(), kEliteSize));
  return sampled ? steps * 3 / 2 : steps;
}

int GraphWitnessSearch::steps_per_climb() const {
  const double steps = kFirstSteps * std::exp2(std::min(rounds_, kMostDoublings) / 2.0);
  return static_cast<int>(
      std::clamp(kLongestClimbWork * (rounds_ + 1) / ascent_->step_work(), 3.0, steps));
}

double GraphWitnessSearch::round_work() const {
  return std::min(kFirstRoundWork * std::exp2(std::min(rounds_, kMostDoublings)),
                  kMostClimbs * steps_per_climb() * ascent_->step_work());
}

// The first round is part of every run, so it ends early where the bound leaves little to gain.
void GraphWitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  const double goal = rounds_ == 0 ? std::min(enough, kNearEnough * upper_) : enough;
  if (abandoned()) {
    return;
  }
  const int patience = rounds_ == 0 ? first_patience_ : kMostClimbs;
  int fruitless = 0;
  for (double work = 0; work < round_work() && fruitless < patience;) {
    const double before = elite_.empty() ? 0 : elite_[0].slope;
    work += climb_once(steps_per_climb(), stop) * ascent_->step_work();
    fruitless = elite_[0].slope > before * kRealGain ? 0 : fruitless + 1;
    const bool agreed = climbs_ == 1 && elite_.size() == kEliteSize &&
                        elite_.back().slope >= kAgreement * elite_[0].slope &&
                        elite_[0].slope >= kFairlyNear * upper_;
    if (stop() || agreed || elite_[0].slope >= goal) {
      break;
    }
  }
  if ((elite_[0].slope > tried_ || slope() == 0) && !abandoned()) {
    tried_ = elite_[0].slope;
    best_.offer(ascent_->point_of(elite_[0]), elite_[0].output);
  }
  ++rounds_;
}

}  // namespace kinkbound
