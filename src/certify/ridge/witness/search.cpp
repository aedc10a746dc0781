#include "certify/ridge/witness/search.hpp"

#include <algorithm>
#include <cmath>

#include "base/narrow.hpp"
#include "certify/ridge/witness/batched_ascent.hpp"
#include "certify/ridge/witness/elite_pool.hpp"
#include "certify/ridge/witness/polish.hpp"
#include "certify/ridge/witness/sphere.hpp"
#include "certify/ridge/witness/walk.hpp"
#include "certify/vectors.hpp"

namespace kinkbound {

namespace tuning = witness::tuning;

class RidgeWitnessSearch::Rounds {
  using Candidate = witness::Candidate;

 public:
  Rounds(const RidgeForm& form, Norm norm, Metric metric, std::uint64_t seed)
      : problem_(form, norm, metric), elite_(problem_), random_(seed, kStream) {}

  void hint(const FloatMatrix& p, const FloatMatrix& q) {
    const RidgeForm& form = problem_.form;
    if (p.rows() == form.output_count() && q.rows() == form.input_count() && p.cols() == q.cols() &&
        p.allFinite() && q.allFinite()) {
      hint_p_ = p;
      hint_q_ = q;
    }
  }

  void explore(double enough, const std::function<bool()>& stop) {
    done_ = [this, enough, stop] { return best().slope >= enough || (stop && stop()); };
    if (only_one_pair() || done_()) {
      return;
    }
    if (problem_.kinks.empty()) {
      try_point(problem_.region.sample(random_));
    } else {
      run_round();
    }
    ++round_;
  }

  bool offer(const Vector& point) {
    if (only_one_pair() || point.size() != problem_.form.input_count() || !point.allFinite()) {
      return false;
    }
    const double before = best().slope;
    // Where the slope varies within a cell, a point that is a little short may still lead higher.
    const bool curved = problem_.any_smooth || problem_.region.sphere();
    const double floor = curved ? tuning::kPromisingOffer * before : before * tuning::kPairGain;
    Candidate candidate =
        candidate_at(problem_, problem_.region.nearest(point),
                     elite_.leaders().empty() ? Vector() : elite_.leaders()[0].p, floor);
    if (candidate.value > floor) {
      elite_.polish_and_note(candidate, candidate.value > before ? tuning::kPolishWork : 0);
    }
    return best().slope > before;
  }

  [[nodiscard]] const witness::SteepPair& best() const { return elite_.best(); }
  /// Grows from 1 in the first round.
  [[nodiscard]] double effort() const {
    return std::min(std::pow(2.0, round_), tuning::kMostEffort);
  }

 private:
  static constexpr std::uint64_t kStream = 0x7769;

  [[nodiscard]] bool only_one_pair() const {
    return problem_.form.input_count() < (problem_.region.sphere() ? 2 : 1);
  }

  [[nodiscard]] bool can_walk() const { return !frame_->free() && problem_.walkable(); }

  double drawn(tuning::Spread spread) {
    return spread.low * std::pow(spread.high / spread.low, random_.uniform());
  }

  void run_round() {
    if (round_ < 2) {
      frame_.reset();
      frame_ = std::make_unique<witness::SearchFrame>(
          problem_, round_ == 0 ? tuning::kFirstFrameWork : tuning::kLaterFrameWork);
    }
    std::vector<Candidate> candidates = round_ == 0 ? first_ascent() : later_ascent();
    if (can_walk()) {
      race(std::move(candidates));
    }
    if (can_walk() && round_ > 0 && !elite_.leaders().empty()) {
      Candidate leader = some_leader();
      walk(leader, tuning::kLongWalk * walk_steps(), drawn(tuning::kLeaderHeat));
    }
    probe_kinks();
  }

  std::vector<Candidate> first_ascent() {
    std::vector<witness::Start> starts(problem_.passes(tuning::kFirstStarts) / kLanes * kLanes);
    for (std::size_t run = 0; run < starts.size(); ++run) {
      starts[run] = fresh_start((run + 1) % tuning::kUnhintedEvery != 0);
    }
    const witness::AnnealingPlan schedule{.steps = frame_->free()
                                                       ? tuning::kFirstAscentSteps.least
                                                       : problem_.passes(tuning::kFirstAscentSteps),
                                          .first_width = 1,
                                          .last_width = tuning::kFirstLastWidth,
                                          .noise = tuning::kFirstNoise,
                                          .hold = tuning::kFirstHold,
                                          .self_term = frame_->free() ? 1 : tuning::kFirstSelfTerm};
    return run_ascent(starts, schedule, problem_.passes(tuning::kFirstFinishes));
  }

  std::vector<Candidate> later_ascent() {
    const bool hinted = random_.uniform() < tuning::kHintedShare;
    std::vector<witness::Start> starts(problem_.passes(tuning::kLaterStarts) / kLanes * kLanes);
    for (witness::Start& start : starts) {
      start = fresh_start(hinted);
    }
    tuning::Budget longer = tuning::kLaterAscentSteps;
    longer.most *= static_cast<int>(effort());
    // Where a walk follows, an ascent only has to find the hills.
    const int steps = frame_->free() || can_walk()
                          ? static_cast<int>(drawn(tuning::kShortAscentSteps))
                          : problem_.passes(longer);
    const witness::AnnealingPlan schedule{
        .steps = steps,
        .first_width = drawn(tuning::kFirstWidth),
        .last_width = drawn(tuning::kLastWidth),
        .noise = drawn(tuning::kNoise),
        .hold = drawn(tuning::kHold),
        .self_term = drawn(frame_->free() ? tuning::kSelfTermOfFreeRidges : tuning::kSelfTerm)};
    const bool many = can_walk() || problem_.region.sphere();
    return run_ascent(starts, schedule,
                      problem_.passes(many ? tuning::kFinishesToWalkFrom : tuning::kLaterFinishes));
  }

  std::vector<Candidate> run_ascent(const std::vector<witness::Start>& starts,
                                    const witness::AnnealingPlan& schedule, int keep) {
    std::vector<Candidate> candidates;
    for (witness::Finish& finish :
         anneal(problem_, *frame_, starts, schedule, keep, random_, done_)) {
      if (finish.point.allFinite() && !done_()) {
        candidates.push_back(candidate_at(problem_, std::move(finish.point), finish.p));
        polish(candidates.back());
      }
    }
    return candidates;
  }

  witness::Start fresh_start(bool hinted) {
    witness::Start start;
    if (hinted && hint_p_.size() > 0) {
      FloatVector normal(hint_p_.cols());
      random_.fill_normal(normal);
      start.p = hint_p_.lazyProduct(normal).cast<double>();
      start.q = hint_q_.lazyProduct(normal).cast<double>();
    } else if (random_.uniform() < tuning::kKinkStartShare) {
      const witness::Kink& kink = problem_.kinks[random_.below(std::ssize(problem_.kinks))];
      const double side = kink.threshold < 0 ? -kink.jump : kink.jump;
      start.p = witness::steepest(side * problem_.form.outputs.row(kink.ridge));
      start.q = problem_.form.rows.row(kink.ridge);
    }
    return start;
  }

  const Candidate& some_leader() {
    const auto count = static_cast<double>(elite_.leaders().size());
    return elite_.leaders()[static_cast<std::size_t>(count * std::pow(random_.uniform(), 2))];
  }

  [[nodiscard]] double walk_steps() const {
    tuning::Budget later = tuning::kLaterWalkSteps;
    later.most += tuning::kWalkStepsPerInput * static_cast<int>(problem_.form.input_count());
    return round_ == 0 ? problem_.passes(tuning::kFirstWalkSteps)
                       : effort() * problem_.passes(later);
  }

  // Short walks from all the points, then longer ones from the best of them.
  void race(std::vector<Candidate> candidates) {
    const double heat = round_ == 0 ? tuning::kFirstHeat : drawn(tuning::kRaceHeat);
    const double steps = (round_ == 0 ? 1 : tuning::kLongWalk) * walk_steps();
    while (!candidates.empty() && !done_()) {
      for (Candidate& candidate : candidates) {
        walk(candidate, steps / static_cast<double>(candidates.size()), heat);
      }
      std::ranges::stable_sort(candidates, std::greater(), &Candidate::value);
      candidates.resize(round_ == 0 ? 0 : candidates.size() / tuning::kRaceCut);
    }
  }

  void walk(Candidate& candidate, double steps, double heat) {
    // It takes a step for each input to reach the first vertex.
    if (steps < 2.0 * static_cast<double>(candidate.x.size()) || done_()) {
      return;
    }
    const witness::Cooling cooling{static_cast<int>(steps), heat, heat / tuning::kCooling};
    Vector point = walk_edges(problem_, *frame_, candidate, cooling, random_, done_);
    if (point.size() > 0 && point.allFinite()) {
      Candidate end = candidate_at(problem_, std::move(point), candidate.p);
      if (end.value > candidate.value) {
        candidate = std::move(end);
        elite_.polish_and_note(candidate, 0);
      }
    }
  }

  // On one side of a kink the slope is at least half its jump.
  void probe_kinks() {
    const witness::FeasibleSet& region = problem_.region;
    const bool round = region.sphere() || region.kind() == Domain::Kind::ball;
    for (const witness::Kink* kink : large_kinks()) {
      if (done_()) {
        return;
      }
      const bool by_leader = round_ % 2 == 0 && !elite_.leaders().empty() && !region.sphere();
      const Vector near = by_leader ? elite_.leaders()[0].x : region.sample(random_);
      try_point(probe_kink(problem_, *kink, near));
      if (round) {
        try_point(probe_overlap(problem_, *kink, near));
      }
    }
  }

  // The largest in the first round, and later a draw that favours them.
  std::vector<const witness::Kink*> large_kinks() {
    std::vector<std::pair<double, const witness::Kink*>> ranked;
    for (const witness::Kink& kink : problem_.kinks) {
      const double row = problem_.dual_row_lengths[kink.ridge];
      const double size = row * std::abs(kink.jump) * problem_.output_lengths[kink.ridge];
      if (size > tuning::kLargeJumpShare * best().slope) {
        ranked.emplace_back(round_ == 0 ? -size : -size * random_.uniform(), &kink);
      }
    }
    std::ranges::sort(ranked);
    const int most =
        problem_.passes(round_ == 0 ? tuning::kFirstProbes : tuning::kLaterProbes.grown(effort()));
    ranked.resize(std::min<std::size_t>(ranked.size(), most));
    std::vector<const witness::Kink*> kinks(ranked.size());
    std::ranges::transform(ranked, kinks.begin(), [](const auto& entry) { return entry.second; });
    return kinks;
  }

  void try_point(const Vector& point) {
    if (point.size() == 0 || !point.allFinite()) {
      return;
    }
    const double floor = tuning::kPromisingProbe * best().slope;
    Candidate candidate = candidate_at(problem_, point, {}, floor);
    if (candidate.value >= floor) {
      polish(candidate);
    }
  }

  void polish(Candidate& candidate) {
    // Line searches add nothing to a walk, or to a free choice of slopes.
    const bool outdone = frame_ && (frame_->free() || can_walk()) && !problem_.any_smooth;
    elite_.polish_and_note(candidate, outdone ? 0 : tuning::kPolishWork * effort());
    if (problem_.region.sphere() && problem_.metric == Metric::chord && !done_()) {
      const int steps = problem_.passes(tuning::kChordSteps.grown(effort()));
      elite_.note(climb_chord(problem_, candidate, drawn(tuning::kChordLength), steps));
    }
  }

  witness::SearchProblem problem_;
  witness::ElitePool elite_;
  std::unique_ptr<witness::SearchFrame>
      frame_;  ///< made by the first round, and anew by the second
  Random random_;
  FloatMatrix hint_p_;
  FloatMatrix hint_q_;
  int round_ = 0;
  std::function<bool()> done_;  ///< of the current round
};

RidgeWitnessSearch::RidgeWitnessSearch(const RidgeForm& form, Norm norm, Metric metric,
                                       std::uint64_t seed)
    : rounds_(std::make_unique<Rounds>(form, norm, metric, seed)) {}

RidgeWitnessSearch::~RidgeWitnessSearch() = default;

void RidgeWitnessSearch::hint(const FloatMatrix& p, const FloatMatrix& q) { rounds_->hint(p, q); }

void RidgeWitnessSearch::explore(double enough, const std::function<bool()>& stop) {
  rounds_->explore(enough, stop);
}

bool RidgeWitnessSearch::offer(const Vector& point) { return rounds_->offer(point); }

double RidgeWitnessSearch::round_work() const { return tuning::kRoundWork * rounds_->effort(); }

double RidgeWitnessSearch::slope() const { return rounds_->best().slope; }

const Witness& RidgeWitnessSearch::pair() const { return rounds_->best().points; }

}  // namespace kinkbound
