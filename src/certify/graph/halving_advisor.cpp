#include "certify/graph/halving_advisor.hpp"

#include "certify/graph/cost.hpp"
#include "certify/splitting.hpp"

namespace kinkbound {
namespace {

/// Multiplications in the longest run, a third of a second. A usual run takes a small share of
/// that.
constexpr double kMostRunWork = 3e10;
constexpr double kLeastRunBudget = 512;
constexpr std::int64_t kBudgetsPerUsualRun = 16;
constexpr double kFirstDifficulty = 8;
constexpr double kDifficultyRise = 1.1;
constexpr double kDifficultyFall = 0.8;
/// The slope at a box's center says little of its other points, so the room counts as at least this
/// share of the goal.
constexpr double kLeastRoomShare = 0.05;
/// A bound over this many times the threshold is first brought to a share of its distance. That
/// costs little, and keeps the upper end falling even if the threshold is out of reach.
constexpr double kFarBound = 1.25;
constexpr double kStageShare = 0.25;
/// Taylor claims would have done a run of fewer boxes as fast.
constexpr std::int64_t kLeastUsefulRun = 16;
constexpr size_t kMostDeadEnds = 64;
/// A few dead ends are fenced in by this many halvings for each input, so that other methods get
/// only a small box. More of them are likely to fill a whole kink.
constexpr size_t kFewDeadEnds = 12;
constexpr Index kHalvingsAroundADeadEnd = 6;

std::int64_t run_budget(const proof::GraphProblem& problem) {
  const auto columns =
      static_cast<double>(proof::lanes::model_columns(problem.inputs()) + problem.outputs());
  return static_cast<std::int64_t>(std::clamp<double>(kMostRunWork / (columns * pass_work(problem)),
                                                      kLeastRunBudget,
                                                      proof::BoxHalving::kMostBoxesWhenFinding));
}

}  // namespace

HalvingAdvisor::HalvingAdvisor(proof::GraphCursor& cursor, Incumbent& incumbent,
                               std::function<bool()> stop)
    : cursor_(cursor),
      incumbent_(incumbent),
      budget_(run_budget(cursor.region().problem())),
      most_difficulty_(kFirstDifficulty) {
  cursor.halving().give_up_after(budget_, std::move(stop));
}

ProbeRecord& HalvingAdvisor::record() {
  records_.resize(std::max<size_t>(records_.size(), cursor_.depth() + 1));
  return records_[cursor_.depth()];
}

bool HalvingAdvisor::holds_dead_end(double goal) const {
  const std::vector<proof::Interval>& box = cursor_.region().box();
  return std::ranges::any_of(dead_ends_, [&](const DeadEnd& end) {
    bool inside = goal <= end.goal;
    for (Index k = 0; k < end.point.size(); ++k) {
      inside = inside && box[k].low <= end.point[k] && end.point[k] <= box[k].high;
    }
    return inside;
  });
}

HalvingAdvisor::Advice HalvingAdvisor::fence_in(Index side) {
  record().note(false);
  const bool fence = dead_ends_.size() <= kFewDeadEnds &&
                     cursor_.depth() < kHalvingsAroundADeadEnd * cursor_.region().input_count();
  return {false, fence ? halve_side(cursor_.region(), side) : std::nullopt};
}

HalvingAdvisor::Advice HalvingAdvisor::run(double goal, double difficulty, Index side,
                                           std::int64_t& nodes) {
  claim_.reset(proof::Claim::Kind::halving);
  claim_.bound = goal;
  const bool proved = cursor_.prove(claim_, goal);
  const proof::BoxHalving::Report& report = cursor_.halving().report();
  nodes += report.lanes / proof::lanes::kMostLanes;
  const std::int64_t usual = budget_ / kBudgetsPerUsualRun;
  if (report.boxes > 4 * usual) {
    most_difficulty_ = kDifficultyFall * difficulty;
  } else if (proved && report.boxes < usual && 4 * difficulty > most_difficulty_) {
    most_difficulty_ *= kDifficultyRise;
  }
  if (proved) {
    record().note(report.boxes >= kLeastUsefulRun);
    return {true};
  }
  if (!report.stuck_at) {
    return {false, halve_side(cursor_.region(), side)};
  }
  incumbent_.offer(*report.stuck_at);
  dead_ends_.push_front({*report.stuck_at, goal});
  std::erase_if(dead_ends_, [&](const DeadEnd& end) { return end.goal < incumbent_.target(); });
  dead_ends_.resize(std::min(dead_ends_.size(), kMostDeadEnds));
  return fence_in(side);
}

HalvingAdvisor::Advice HalvingAdvisor::advise(double bound, double threshold, std::int64_t& nodes) {
  const proof::GraphRegion& region = cursor_.region();
  proof::BoxHalving& halving = cursor_.halving();
  if (!region.problem().has_smooth_units || !halving.applies_to(region) || !region.cuts().empty() ||
      !(threshold > 0) || !record().worth_trying()) {
    return {};
  }
  const bool far = bound > kFarBound * threshold && bound < proof::kUnproved;
  const double goal = far ? threshold + kStageShare * (bound - threshold) : threshold;
  const proof::BoxHalving::Survey survey = halving.survey(region, goal);
  const double difficulty =
      survey.remainder / std::max(goal - survey.slope_at_center, kLeastRoomShare * goal);
  if (!std::isfinite(difficulty)) {
    record().note(false);
    return {};
  }
  if (survey.stuck_at) {
    incumbent_.offer(*survey.stuck_at);
    return fence_in(survey.side);
  }
  if (difficulty > most_difficulty_) {
    return {false, halve_side(region, survey.side)};
  }
  return holds_dead_end(goal) ? fence_in(survey.side) : run(goal, difficulty, survey.side, nodes);
}

}  // namespace kinkbound
