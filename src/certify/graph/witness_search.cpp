#include "certify/graph/witness_search.hpp"

#include "certify/graph/cost.hpp"

namespace kinkbound {
namespace {

constexpr size_t kEliteSize = 8;
constexpr double kLargeGraphWork = 1e7;
/// With so few inputs, samples come near enough to the steep cells.
constexpr Index kMostInputsToSample = 8;
/// The share of a generation that starts afresh.
constexpr double kFreshShare = 0.25;
constexpr double kFreshShareOfFewInputs = 0.75;
/// Each round may take twice the multiplications of the last, up to a limit.
constexpr double kFirstRoundWork = 4e9;
constexpr int kMostDoublings = 6;
constexpr double kLongestClimbWork = 1e10;
constexpr int kMostClimbs = 24;
/// The first round ends after so many climbs in a row with no real gain: fewer if a tree follows.
constexpr int kPatienceAlone = 10;
constexpr int kPatienceBeforeATree = 1;
constexpr double kRealGain = 1.001;
/// Each generation's climb is longer than the last.
constexpr double kFirstSteps = 40;
constexpr double kGrowthOfClimbs = 1.5;
constexpr double kMostSteps = 1000;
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

std::vector<Candidate> GraphWitnessSearch::fresh_starts(Index count, int sampled_batches) {
  const auto random_starts = [&](Index size) {
    std::vector<Candidate> batch(size);
    std::ranges::generate(batch, [&] { return ascent_->random_start(outputs_, random_); });
    return batch;
  };
  std::vector<Candidate> starts;
  for (int i = 0; i < sampled_batches && (i == 0 || !problem_.stop()); ++i) {
    ascent_->begin(random_starts(ascent_->width()), 0);
    ascent_->measure();
    std::ranges::copy(ascent_->steepest(), std::back_inserter(starts));
    std::ranges::stable_sort(starts, std::greater(), &Candidate::slope);
    starts.resize(count);
  }
  if (starts.empty()) {
    starts = random_starts(count);
  }
  for (Candidate& start : starts) {
    // Heat would only melt what the samples have found.
    start.head_start = sampled_batches > 0 ? 1 - random_.uniform() / 2 : 0.3 * random_.uniform();
    start.line = ++lines_;
  }
  return starts;
}

// A share of the columns start afresh, and the others from the elite, the steeper the more often.
double GraphWitnessSearch::begin_generation() {
  const int steps = steps_per_climb();
  const bool few = problem_.inputs() <= kMostInputsToSample;
  const int sampled_batches = few && generations_ % 2 == 0 ? steps / 2 : 0;
  const Index width = ascent_->width();
  const double fresh_share = few ? kFreshShareOfFewInputs : kFreshShare;
  const auto fresh =
      static_cast<Index>(fresh_share * static_cast<double>(width) + random_.uniform());
  std::vector<Candidate> batch = fresh_starts(elite_.empty() ? width : fresh, sampled_batches);
  const auto skewed = [&] { return std::pow(random_.uniform(), 2); };
  const auto parent = [&]() -> const Candidate& {
    return elite_[static_cast<size_t>(skewed() * static_cast<double>(elite_.size()))];
  };
  for (size_t c = 1; c < batch.size() && !elite_.empty() && sampled_batches == 0; c += 2) {
    ascent_->take_after(batch[c], parent(), random_);
  }
  while (std::ssize(batch) < width) {
    const Candidate& own = parent();
    Candidate& child = batch.emplace_back(own);
    child.slope = 0;
    child.head_start = skewed();
    ascent_->take_after(child, own, random_);
  }
  ascent_->begin(std::move(batch), steps);
  ++generations_;
  return sampled_batches * ascent_->step_work();
}

void GraphWitnessSearch::take_steepest() {
  std::vector<Candidate> all = std::exchange(elite_, {});
  std::ranges::copy(ascent_->steepest(), std::back_inserter(all));
  std::ranges::stable_sort(all, std::greater(), &Candidate::slope);
  for (Candidate& candidate : all) {
    const auto repeats = [&](const Candidate& kept) {
      return kept.line == candidate.line || candidate.slope >= kept.slope * (1 - kSameSlopeShare);
    };
    if (elite_.size() < kEliteSize && std::ranges::none_of(elite_, repeats)) {
      elite_.push_back(std::move(candidate));
    }
  }
}

int GraphWitnessSearch::steps_per_climb() const {
  const double steps = std::min(kFirstSteps * std::pow(kGrowthOfClimbs, generations_), kMostSteps);
  return static_cast<int>(
      std::clamp(kLongestClimbWork * (rounds_ + 1) / ascent_->step_work(), 3.0, steps));
}

double GraphWitnessSearch::round_work() const {
  return std::min(kFirstRoundWork * std::exp2(std::min(rounds_, kMostDoublings)),
                  kMostClimbs * kFirstSteps * std::exp2(std::min(rounds_, kMostDoublings) / 2.0) *
                      ascent_->step_work());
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
    work += ascent_->climbing() ? 0 : begin_generation();
    for (; ascent_->climbing() && !stop(); work += ascent_->step_work()) {
      ascent_->step();
    }
    if (ascent_->climbing() && elite_.empty() && pass_work(problem_) <= kLargeGraphWork) {
      ascent_->measure();
    }
    take_steepest();
    fruitless = elite_[0].slope > before * kRealGain ? 0 : fruitless + 1;
    const bool agreed = generations_ == 1 && elite_.size() == kEliteSize &&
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
