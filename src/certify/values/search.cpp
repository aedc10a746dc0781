#include "certify/values/search.hpp"

#include "base/parallel.hpp"
#include "certify/graph/cost.hpp"
#include "certify/values/narrowing.hpp"

namespace kinkbound {
namespace {

constexpr int kClimbingSteps = 9;
constexpr Index kMostClimbedValues = Index{1} << 20;
/// Each round should multiply a goal's nodes by about this.
constexpr double kRoundGrowth = 5;
constexpr Index kLeastLeavesToShare = 16;
constexpr Index kRunsPerThread = 16;
constexpr std::int64_t kMostTreeBytes = std::int64_t{2} << 30;
/// With many inputs and more units than this that are not stable, a few splits gain nothing.
constexpr Index kMostUnitsToBranchBriefly = 300;

}  // namespace

ValueSearch::Effort ValueSearch::effort_at(int level) {
  constexpr Index kFirstNodes = 24;
  constexpr Index kFirstNarrowings = 8;
  level = std::min(level, 12);
  return {kFirstNodes << 3 * (level - 1), level == 1 ? 0 : kFirstNarrowings << 2 * (level - 1)};
}

ValueSearch::ValueSearch(const proof::ValueGraph& graph, proof::ValueRegion region,
                         ValueTarget target, bool keep_claims,
                         const std::function<bool()>& cancelled, double safety_factor)
    : problem_(graph, std::move(region), safety_factor, cancelled),
      incumbents_(problem_, std::move(target)),
      keep_claims_(keep_claims),
      goals_(graph.goals()) {
  explorers_.emplace_back(problem_, incumbents_, keep_claims);
}

void ValueSearch::prove_roots() {
  for (Index goal = 0; goal < std::ssize(goals_); ++goal) {
    explorers_[0].seek(goal, &goals_[goal].root);
    explorers_[0].prove_plainly();
    goals_[goal].bound = explorers_[0].bound();
    goals_[goal].open = {&goals_[goal].root};
  }
}

void ValueSearch::begin(std::span<const Index> wanted, bool from_middle, Index random_starts,
                        Random random) {
  prove_roots();
  GraphPass& pass = explorers_[0].pass();
  const Vector middle = incumbents_.point(0);
  incumbents_.offer(pass, middle, 0);
  std::vector<Index> goals(wanted.begin(), from_middle ? wanted.end() : wanted.begin());
  const Index first_random = std::ssize(goals);
  for (const Index goal : wanted) {
    goals.insert(goals.end(), incumbents_.settled(goal) < HUGE_VAL ? random_starts : 0, goal);
  }
  const std::function<bool()>& cancelled = problem_.joint().stop;
  const Index batch = kMostClimbedValues / problem_.joint().first_value.back() + 1;
  for (Index first = 0; first < std::ssize(goals) && !cancelled(); first += batch) {
    Matrix points(std::min(batch, std::ssize(goals) - first), middle.size());
    for (Index row = 0; row < points.rows(); ++row) {
      points.row(row) = first + row < first_random ? middle : incumbents_.random_point(random);
    }
    incumbents_.climb(pass, std::move(points), std::span(goals).subspan(first), kClimbingSteps, 0.5,
                      cancelled);
  }
}

bool ValueSearch::is_settled(Index goal) const {
  return goals_[goal].bound <= incumbents_.settled(goal);
}

bool ValueSearch::is_open(Index goal, Index most_nodes) const {
  return !is_settled(goal) && !goals_[goal].open.empty() && goals_[goal].nodes < most_nodes;
}

double ValueSearch::upper(Index goal) const {
  return problem_.graph().finished(goal, goals_[goal].bound);
}

double ValueSearch::found(Index goal) const {
  return problem_.graph().finished(goal, incumbents_.found(goal));
}

Vector ValueSearch::input(Index goal) const { return region().input_at(incumbents_.point(goal)); }

Index ValueSearch::nodes() const {
  Index count = 0;
  for (const ValueExplorer& explorer : explorers_) {
    count += explorer.nodes();
  }
  return count;
}

void ValueSearch::narrow_by_secants(const Effort& effort, const std::function<bool()>& stop) {
  std::vector<Index> outputs;
  for (Index goal = 0; goal < std::ssize(goals_); goal += 2) {
    if (!is_settled(goal) || !is_settled(goal + 1)) {
      outputs.push_back(goal / 2);
    }
  }
  if (outputs.empty() || !narrowing_pays(problem_)) {
    return;
  }
  if (!branching_pays()) {
    narrow_hidden_units(problem_, effort.narrowings,
                        [&] { return stop() || effort.narrowing_is_over(); });
  }
  narrow_outputs(problem_, outputs, stop);
  prove_roots();
}

bool ValueSearch::branching_pays() const {
  const auto units = std::span(problem_.ranges().units).first(problem_.joint().units());
  const Index stable = std::ranges::count_if(units, &proof::UnitBounds::stable);
  const Index free = std::ranges::count_if(
      region().box(), [](const proof::Interval& side) { return side.low < side.high; });
  return free <= kMostInputsToSplit || std::ssize(units) - stable <= kMostUnitsToBranchBriefly;
}

void ValueSearch::run_round(Index goal, double threshold, Index most_nodes,
                            const std::function<bool()>& stop) {
  Goal& state = goals_[goal];
  const std::vector<proof::Node*> leaves = std::exchange(state.open, {});
  const Index threads = std::ssize(leaves) < kLeastLeavesToShare ? 1 : ThreadBudget::current();
  while (std::ssize(explorers_) < threads) {
    explorers_.emplace_back(problem_, incumbents_, keep_claims_);
  }
  const Index runs = threads == 1 ? 1 : std::min(kRunsPerThread * threads, std::ssize(leaves));
  std::vector<std::vector<proof::Node*>> open(runs);
  std::atomic<Index> nodes = state.nodes;
  const auto explore = [&](Index run, Index worker) {
    ValueExplorer& explorer = explorers_[worker];
    const ValueExplorer::Round round{goal, threshold, [&] {
                                       return nodes++ >= most_nodes || stop() ||
                                              explorer.bytes() * threads > kMostTreeBytes;
                                     }};
    const auto end = [&](Index each) { return std::ssize(leaves) * each / runs; };
    for (Index k = end(run); k < end(run + 1) && !stop(); ++k) {
      explorer.explore(round, leaves[k], open[run]);
    }
  };
  if (runs == 1) {
    explore(0, 0);
  } else {
    parallel_turns(runs, stop, explore);
  }
  for (const std::vector<proof::Node*>& part : open) {
    state.open.insert(state.open.end(), part.begin(), part.end());
  }
  const double growth = static_cast<double>(nodes + 1) / static_cast<double>(state.nodes + 1);
  const double power = std::clamp(std::log(kRoundGrowth) / std::log(growth + 0.01), 0.5, 2.0);
  state.kept_share =
      std::clamp(std::pow(state.kept_share, state.nodes == 0 ? 1 : power), 0.05, 0.98);
  state.nodes = nodes;
  state.bound = state.root.subtree_bound();
}

bool ValueSearch::is_full() const {
  return std::ranges::any_of(explorers_, [&](const ValueExplorer& explorer) {
    return explorer.bytes() * std::ssize(explorers_) > kMostTreeBytes;
  });
}

Index ValueSearch::next_goal(Index most_nodes) const {
  const auto turn = [&](Index goal) { return std::pair(goals_[goal].nodes, -goals_[goal].bound); };
  Index next = -1;
  for (Index goal = 0; goal < std::ssize(goals_); ++goal) {
    if (is_open(goal, most_nodes) && (next < 0 || turn(goal) < turn(next))) {
      next = goal;
    }
  }
  return next;
}

Status ValueSearch::narrow(const Effort& effort, const std::function<bool()>& stop) {
  narrow_by_secants(effort, stop);
  const Index most_nodes =
      branching_pays() || effort.narrowings > problem_.joint().units() ? effort.nodes : 0;
  for (Index next = next_goal(most_nodes); next >= 0 && !stop() && !is_full();
       next = next_goal(most_nodes)) {
    const Goal& state = goals_[next];
    const double settled = incumbents_.settled(next);
    const double found = incumbents_.found(next);
    // A round that would end near the target goes all the way.
    double threshold = found + state.kept_share * (state.bound - found);
    if (effort.all_or_nothing ||
        !(threshold - found > (settled - found) / std::sqrt(state.kept_share))) {
      threshold = settled;
    }
    run_round(next, std::min(threshold, 1e300), most_nodes, stop);
    if (effort.all_or_nothing && !is_settled(next)) {
      break;
    }
  }
  return ending(stop());
}

Status ValueSearch::ending(bool stopped) const {
  bool settled = true;
  bool stalled = true;
  for (Index goal = 0; goal < std::ssize(goals_); ++goal) {
    settled = settled && is_settled(goal);
    stalled = stalled && (is_settled(goal) || goals_[goal].open.empty());
  }
  if (settled || stopped) {
    return settled ? Status::closed : Status::time_limit;
  }
  if (is_full()) {
    return Status::memory_limit;
  }
  return stalled ? Status::stalled : Status::quick;
}

}  // namespace kinkbound
