#include "certify/branch_and_bound.hpp"

#include <fmt/core.h>

#include "base/parallel.hpp"

namespace kinkbound {
namespace {

/// A rival tree has no bound until it has visited every cell, which succeeds only if they are few.
constexpr double kRivalShare = 0.4;
/// The second round of the witness search comes after this share of its own cost in nodes.
constexpr double kFirstWait = 0.5;

}  // namespace

BranchAndBound::BranchAndBound(Method& method, Incumbent& incumbent, const CertifyOptions& options,
                               RunMonitor& monitor, BracketHistory& history,
                               std::vector<OpenNode> roots)
    : method_(method),
      search_(method.witness_search()),
      node_work_(method.node_work()),
      checker_(method.checker()),
      incumbent_(incumbent),
      options_(options),
      monitor_(monitor),
      history_(history),
      frontier_(incumbent, method),
      rival_frontier_(incumbent, method),
      exploration_cost_(search_.round_work() / node_work_) {
  for (OpenNode& root : roots) {
    frontier_.add(std::move(root));
  }
  if (std::optional<OpenNode> rival = method.rival_root()) {
    has_rival_ = true;
    rival_frontier_.add(std::move(*rival));
  }
  if (RemoteWorkers* workers = RemoteWorkers::current()) {
    dispatcher_.emplace(*workers, method, incumbent, frontier_, options);
  }
  for (int thread = 0; thread < ThreadBudget::current(); ++thread) {
    solvers_.push_back(method.new_solver(incumbent, [this] {
      report_progress();
      return must_stop();
    }));
  }
}

Status BranchAndBound::run(const std::function<bool()>& pause) {
  parallel_for(std::ssize(solvers_), [&](Index thread) {
    try {
      work(thread, pause);
    } catch (...) {
      failed_ = true;
      throw;
    }
  });
  if (dispatcher_) {
    dispatcher_->recall();
  }
  if (monitor_.stopped()) {
    return Status::interrupted;
  }
  if (done() || pause()) {
    return Status::stalled;
  }
  return monitor_.seconds() >= options_.time_limit ? Status::time_limit : Status::memory_limit;
}

bool BranchAndBound::must_stop() {
  return monitor_.stopped() || failed_ || incumbent_.refuted() ||
         monitor_.seconds() >= options_.time_limit;
}

double BranchAndBound::upper() {
  return has_rival_ ? std::min(frontier_.bound(), rival_frontier_.bound()) : frontier_.bound();
}

bool BranchAndBound::done() {
  return (frontier_.finished() && rival_frontier_.finished()) ||
         (has_rival_ && upper() <= incumbent_.target());
}

Frontier& BranchAndBound::next_frontier() {
  if (!has_rival_ || rival_frontier_.finished()) {
    return frontier_;
  }
  const bool behind =
      static_cast<double>(rival_frontier_.nodes()) < kRivalShare * static_cast<double>(nodes());
  return frontier_.finished() || behind ? rival_frontier_ : frontier_;
}

void BranchAndBound::note_bracket() {
  const double upper_end = checker_.true_scale(upper());
  history_.note(monitor_.seconds(), incumbent_.lower(), upper_end);
  progress_.note(method_.effort(nodes()), incumbent_.lower(), upper_end);
}

// A steeper witness lowers the work of every node, so the witness search keeps a share of one
// thread, which shrinks while it brings nothing. Where branching has stopped narrowing a wide gap,
// that share starts at most of the thread. Work decides and not the clock, so a run can be
// repeated.
void BranchAndBound::explore_if_due() {
  constexpr int kMostFruitless = 18;
  constexpr double kWideGap = 1.05;
  constexpr double kShortestWait = 0.125;
  constexpr double kRealGain = 1.001;
  // One node may take longer than several rounds.
  for (note_bracket(); !must_stop() && !done(); note_bracket()) {
    const double effort = method_.effort(nodes());
    const double lower = incumbent_.lower();
    const bool stuck = progress_.moments().back().upper > kWideGap * lower && !method_.dives() &&
                       progress_.upper_end_stopped(effort);
    const double usual = explored_ ? 2 + fruitless_explorations_ : kFirstWait;
    const double wait =
        stuck ? std::min(usual, std::ldexp(kShortestWait, fruitless_explorations_)) : usual;
    const double due = explored_at_ + wait * exploration_cost_;
    if (effort + 0.5 < due) {
      return;
    }
    exploration_cost_ = search_.round_work() / node_work_;
    const bool improved = incumbent_.explore(upper(), [&] { return must_stop(); }) &&
                          (!stuck || incumbent_.lower() > kRealGain * lower);
    fruitless_explorations_ = improved ? 0 : std::min(fruitless_explorations_ + 1, kMostFruitless);
    explored_at_ = std::max(due, method_.effort(nodes()) - 1);
    explored_ = true;
  }
}

void BranchAndBound::report_progress() {
  monitor_.report([&] {
    return fmt::format("{:.7g} <= L <= {:.7g}, {} nodes, {:.1f} s", incumbent_.lower() * (1 - 1e-6),
                       checker_.true_scale(upper()) * (1 + 1e-6), nodes(), monitor_.seconds());
  });
}

// A search that is over in a moment would only be slowed by the round trips.
bool BranchAndBound::serves_remote_workers() {
  constexpr double kSecondsAlone = 0.2;
  if (!dispatcher_ || monitor_.seconds() < kSecondsAlone) {
    return false;
  }
  const std::int64_t bytes_before = dispatcher_->tree_bytes();
  const bool serves = dispatcher_->serve();
  tree_bytes_ += dispatcher_->tree_bytes() - bytes_before;
  report_progress();
  return serves && &next_frontier() == &frontier_;
}

void BranchAndBound::work(size_t thread, const std::function<bool()>& pause) {
  Frontier::Batch batch;
  Expansion expansion;
  while (!must_stop() && !done() && !pause() &&
         tree_bytes_ + frontier_.bytes() + rival_frontier_.bytes() < options_.memory_limit) {
    if (thread == 0) {
      explore_if_due();
    }
    if (thread > 0 || !serves_remote_workers()) {
      expand_next(*solvers_[thread], batch, expansion);
    }
  }
}

void BranchAndBound::expand_next(NodeSolver& solver, Frontier::Batch& batch, Expansion& expansion) {
  Frontier& frontier = next_frontier();
  if (!frontier.take(batch)) {
    return;
  }
  const std::int64_t bytes_before = solver.tree_bytes();
  expansion.open.clear();
  expansion.nodes = 0;
  expansion.stalled = 0;
  for (const OpenNode& open : batch.nodes) {
    if (must_stop() || solver.tree_bytes() - bytes_before > options_.memory_limit / 16) {
      expansion.open.push_back(open);
    } else {
      solver.expand(open, batch.assignment, expansion);
    }
  }
  frontier.give_back(batch, expansion);
  tree_bytes_ += solver.tree_bytes() - bytes_before;
}

}  // namespace kinkbound
