#pragma once

#include "base/run_monitor.hpp"
#include "certify/bracket_history.hpp"
#include "certify/remote/dispatcher.hpp"

namespace kinkbound {

/// Narrows the bracket from both ends until the job is done or a limit is reached.
class BranchAndBound {
 public:
  /// `roots` are the open roots of the trees, less the rival's.
  BranchAndBound(Method& method, Incumbent& incumbent, const CertifyOptions& options,
                 RunMonitor& monitor, BracketHistory& history, std::vector<OpenNode> roots);

  /// Returns the limit that ended it, or `stalled` if it ran out of work or `pause` returned true.
  /// A later call goes on from there.
  Status run(const std::function<bool()>& pause);
  [[nodiscard]] std::int64_t nodes() const { return frontier_.nodes() + rival_frontier_.nodes(); }

 private:
  void work(size_t thread, const std::function<bool()>& pause);
  void expand_next(NodeSolver& solver, Frontier::Batch& batch, Expansion& expansion);
  bool serves_remote_workers();
  bool must_stop();
  void report_progress();
  bool done();
  double upper();
  Frontier& next_frontier();
  void explore_if_due();
  void note_bracket();

  const Method& method_;
  const WitnessSearch& search_;
  double node_work_;
  proof::Checker& checker_;
  Incumbent& incumbent_;
  const CertifyOptions& options_;
  RunMonitor& monitor_;
  /// The run's bracket along the clock, and this search's along its effort. Only thread 0 uses
  /// them.
  BracketHistory& history_;
  BracketHistory progress_;
  Frontier frontier_;
  Frontier rival_frontier_;
  bool has_rival_ = false;
  std::optional<Dispatcher> dispatcher_;
  std::vector<std::unique_ptr<NodeSolver>> solvers_;
  std::atomic<std::int64_t> tree_bytes_ = 0;
  std::atomic<bool> failed_ = false;
  /// The effort at the end of the witness search's last round, and that round's cost, in nodes.
  double explored_at_ = 0;
  double exploration_cost_;
  bool explored_ = false;
  int fruitless_explorations_ = 0;
};

}  // namespace kinkbound
