#include "certify/values/search.hpp"

#include "base/parallel.hpp"
#include "certify/graph/cost.hpp"
#include "certify/values/narrowing.hpp"

namespace kinkbound {
namespace {

constexpr int kClimbingSteps = 9;
constexpr int kLongClimbSteps = 80;
constexpr double kPolishingShare = 0.03;
constexpr Index kMostLongClimbs = 64;
constexpr double kLongClimbStepWork = 0x1p24;
/// Long climbs come after this many nodes, and again each time that they have grown fourfold.
constexpr Index kNodesBeforeLongClimbs = 512;
constexpr Index kNodesPerMutant = 2;
constexpr Index kMostMutants = 512;
constexpr Index kMostClimbedValues = Index{1} << 20;
/// Each round should multiply a goal's nodes by about this.
constexpr double kRoundGrowth = 5;
/// In nodes by lines, which in a difference are as slow.
constexpr Index kSquareNodeCost = 6;
/// The tree that is behind gets between these shares of the other's time.
constexpr double kLeastHandicap = 2;
constexpr double kMostHandicap = 24;
/// Where lines often close a goal at once, they get this many nodes first.
constexpr Index kHeadStartOfLines = 2000;
constexpr Index kMostUnitsForAHeadStart = 64;
/// So few nodes by lines gain far less than the root by squares.
constexpr Index kMostNodesOfSquaresAlone = 256;
constexpr Index kLeastTurnNodes = 64;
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
      trees_(2 * graph.goals()) {
  explorers_.emplace_back(problem_, incumbents_, keep_claims);
}

void ValueSearch::prove_roots() {
  for (Index goal = 0; goal < goals(); ++goal) {
    Tree& tree = trees_[2 * goal];
    explorers_[0].seek(goal, &tree.root);
    explorers_[0].prove_plainly();
    tree.bound = explorers_[0].bound();
    tree.open = {&tree.root};
  }
}

void ValueSearch::climb(std::span<const Index> goals, Index central, int steps,
                        const std::function<bool()>& stop) {
  const Index batch = kMostClimbedValues / problem_.joint().first_value.back() + 1;
  for (Index first = 0; first < std::ssize(goals) && !stop(); first += batch) {
    Matrix points(std::min(batch, std::ssize(goals) - first), problem_.joint().inputs());
    for (Index row = 0; row < points.rows(); ++row) {
      points.row(row) =
          first + row < central ? incumbents_.middle() : incumbents_.random_point(random_);
    }
    incumbents_.climb(explorers_[0].pass(), std::move(points), goals.subspan(first), steps, 0.5,
                      stop);
  }
}

void ValueSearch::begin(std::span<const Index> wanted, bool from_middle, Index random_starts,
                        Random random) {
  random_ = random;
  prove_roots();
  incumbents_.offer(explorers_[0].pass(), incumbents_.middle(), 0);
  std::vector<Index> goals(wanted.begin(), from_middle ? wanted.end() : wanted.begin());
  const Index central = std::ssize(goals);
  for (const Index goal : wanted) {
    goals.insert(goals.end(), incumbents_.settled(goal) < HUGE_VAL ? random_starts : 0, goal);
  }
  climb(goals, central, kClimbingSteps, problem_.joint().stop);
}

void ValueSearch::climb_further(const std::function<bool()>& stop) {
  std::vector<Index> open;
  for (Index goal = 0; goal < goals(); ++goal) {
    if (!is_settled(goal)) {
      open.push_back(goal);
    }
  }
  const auto affordable = static_cast<Index>(kLongClimbStepWork / pass_work(problem_.joint()));
  const Index starts = std::max(std::clamp(affordable, kLanes, kMostLongClimbs), std::ssize(open));
  std::vector<Index> goals;
  for (Index start = 0; start < starts && !open.empty(); ++start) {
    goals.push_back(open[start % open.size()]);
  }
  climb(goals, 0, kLongClimbSteps, stop);
  for (size_t k = 0; k < open.size() && !stop(); ++k) {
    incumbents_.climb(explorers_[0].pass(), incumbents_.point(open[k]).transpose(), {&open[k], 1},
                      kLongClimbSteps / 2, kPolishingShare, stop);
  }
  // A difference of kinks jumps across thin slabs, which gradients do not see.
  const proof::ValueGraph& graph = problem_.graph();
  if (graph.is_difference() && !graph.is_curved() && nodes() > 0 &&
      explorers_[0].free_inputs() <= kMostInputsForSquareTrees) {
    for (const Index goal : open) {
      const Index size = std::min(nodes() / kNodesPerMutant / std::ssize(open), kMostMutants);
      incumbents_.evolve(explorers_[0].pass(), goal, std::max(size, kLanes), random_, stop);
    }
  }
}

Index ValueSearch::best_tree(Index goal) const {
  return 2 * goal + (trees_[2 * goal + 1].bound < trees_[2 * goal].bound ? 1 : 0);
}

bool ValueSearch::is_settled(Index goal) const { return bound(goal) <= incumbents_.settled(goal); }

double ValueSearch::upper(Index goal) const { return problem_.graph().finished(goal, bound(goal)); }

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
  for (Index goal = 0; goal < goals(); goal += 2) {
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
  narrow_outputs(problem_, outputs, effort.quick, stop);
  prove_roots();
}

Index ValueSearch::unstable_units() const {
  const auto units = std::span(problem_.ranges().units).first(problem_.joint().units());
  return std::ssize(units) - std::ranges::count_if(units, &proof::UnitBounds::stable);
}

bool ValueSearch::branching_pays() const {
  return explorers_[0].free_inputs() <= kMostInputsToSplit ||
         unstable_units() <= kMostUnitsToBranchBriefly;
}

bool ValueSearch::squares_pay() const {
  const proof::ValueGraph& graph = problem_.graph();
  // The root alone would only repeat what the secant slopes of smooth units prove.
  return !graph.is_general() && (graph.is_difference() || !graph.is_curved() ||
                                 explorers_[0].free_inputs() <= kMostInputsForSquareTrees);
}

void ValueSearch::run_round(Index index, bool by_squares, double threshold, Index most_nodes,
                            const std::function<bool()>& stop) {
  Tree& state = trees_[index];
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
    const ValueExplorer::Round round{index / 2, threshold, by_squares,
                                     [&] {
                                       return nodes++ >= most_nodes || stop() ||
                                              explorer.bytes() * threads > kMostTreeBytes;
                                     },
                                     stop};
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
  state.unfinished = nodes > most_nodes;
  state.nodes = std::min(nodes.load(), most_nodes);
  state.bound = state.root.subtree_bound();
}

bool ValueSearch::is_full() const {
  return std::ranges::any_of(explorers_, [&](const ValueExplorer& explorer) {
    return explorer.bytes() * std::ssize(explorers_) > kMostTreeBytes;
  });
}

Index ValueSearch::node_cost(Index tree) const {
  return tree % 2 == 0 || problem_.paired() ? 1 : kSquareNodeCost;
}

bool ValueSearch::is_open(Index tree, const Budgets& budgets) const {
  return !is_settled(tree / 2) && !trees_[tree].open.empty() &&
         trees_[tree].nodes < budgets[tree % 2];
}

// Of a goal's two trees, the one with the better bound gets most of the time.
Index ValueSearch::next_tree(const Budgets& budgets) const {
  const auto turn = [&](Index tree) {
    const Index goal = tree / 2;
    const Index work =
        trees_[tree].nodes * node_cost(tree) + (tree % 2 == 0 ? kLeastTurnNodes : head_start_);
    const double found = incumbents_.found(goal);
    const double behind = (trees_[tree].bound - found) / (bound(goal) - found);
    const double handicap =
        tree == best_tree(goal) || trees_[tree].nodes == 0
            ? 1
            : std::fmin(kLeastHandicap * behind * behind * behind, kMostHandicap);
    return std::pair(static_cast<double>(work) * handicap, -bound(goal));
  };
  Index next = -1;
  for (Index tree = 0; tree < std::ssize(trees_); ++tree) {
    if (is_open(tree, budgets) && (next < 0 || turn(tree) < turn(next))) {
      next = tree;
    }
  }
  return next;
}

double ValueSearch::next_threshold(Index tree, bool all_or_nothing) {
  Tree& state = trees_[tree];
  if (state.unfinished) {
    return state.threshold;
  }
  if (state.nodes_before > 1) {
    const double growth =
        static_cast<double>(state.nodes + 1) / static_cast<double>(state.nodes_before + 1);
    const double power = std::clamp(std::log(kRoundGrowth) / std::log(growth + 0.01), 0.5, 2.0);
    state.kept_share = std::clamp(std::pow(state.kept_share, power), 0.05, 0.98);
  }
  state.nodes_before = state.nodes;
  const double settled = incumbents_.settled(tree / 2);
  const double found = incumbents_.found(tree / 2);
  state.threshold = found + state.kept_share * (state.bound - found);
  // A round that would end near the target goes all the way.
  if (all_or_nothing ||
      !(state.threshold - found > (settled - found) / std::sqrt(state.kept_share))) {
    state.threshold = settled;
  }
  return state.threshold = std::min(state.threshold, 1e300);
}

Status ValueSearch::narrow(const Effort& effort, const std::function<bool()>& stop) {
  const bool small = explorers_[0].free_inputs() < kMostInputsToSplit ||
                     unstable_units() <= kMostUnitsForAHeadStart;
  Index next_climb = effort.climbs ? kNodesBeforeLongClimbs : std::numeric_limits<Index>::max();
  if (effort.climbs && !small) {
    climb_further(stop);
  }
  narrow_by_secants(effort, stop);
  const bool branches = branching_pays() || effort.narrowings > problem_.joint().units();
  // A difference has no secant slopes, so squares take their place.
  const Index least = problem_.graph().is_difference() ? 1 : 0;
  head_start_ = small ? kHeadStartOfLines : 0;
  const bool squares = effort.squares && squares_pay();
  const bool only_squares = squares && !small && effort.nodes <= kMostNodesOfSquaresAlone;
  const Budgets budgets{branches && !only_squares ? effort.nodes : 0,
                        std::max(effort.nodes / node_cost(1), least)};
  for (Index goal = 0; goal < goals() && squares; ++goal) {
    trees_[2 * goal + 1].open = {&trees_[2 * goal + 1].root};
  }
  for (Index next = next_tree(budgets); next >= 0 && !stop() && !is_full();
       next = next_tree(budgets)) {
    if (nodes() >= next_climb) {
      next_climb = 4 * nodes();
      climb_further(stop);
    }
    Index most_nodes = budgets[next % 2];
    if (is_open(next ^ 1, budgets)) {
      const Index nodes = trees_[next].nodes;
      most_nodes = std::min(most_nodes, nodes + nodes / 2 + kLeastTurnNodes);
    }
    run_round(next, next % 2 == 1, next_threshold(next, effort.all_or_nothing), most_nodes, stop);
    if (effort.all_or_nothing && !is_settled(next / 2) && !is_open(next, budgets) &&
        !is_open(next ^ 1, budgets)) {
      break;
    }
  }
  return ending(stop());
}

Status ValueSearch::ending(bool stopped) const {
  bool settled = true;
  bool stalled = true;
  for (Index tree = 0; tree < std::ssize(trees_); ++tree) {
    settled = settled && is_settled(tree / 2);
    stalled = stalled && (is_settled(tree / 2) || trees_[tree].open.empty());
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
