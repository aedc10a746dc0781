#pragma once

#include "base/watch.hpp"
#include "certify/frontier.hpp"

namespace kinkbound {

/// Narrows the bracket from both ends until the job is done or a limit is reached.
class BranchAndBound {
 public:
  /// `roots` are the open roots of the trees, less the cone's.
  BranchAndBound(proof::Checker& checker, Incumbent& incumbent, const CertifyOptions& options,
                 Watch& watch, std::vector<OpenNode> roots);

  /// Returns the limit that ended it, or `stalled` if it ran out of work.
  Status run();
  [[nodiscard]] std::int64_t nodes() const { return frontier_.nodes() + cone_frontier_.nodes(); }

 private:
  void work(size_t thread);
  bool must_stop();
  bool done();
  double upper();
  Frontier& next_frontier();
  void explore_if_due();

  proof::Checker& checker_;
  Incumbent& incumbent_;
  const CertifyOptions& options_;
  Watch& watch_;
  Frontier frontier_;
  /// On the sphere in the chord metric a second tree competes with the first.
  Frontier cone_frontier_;
  bool has_cone_;
  std::vector<proof::Cursor*> cursors_;
  std::atomic<std::int64_t> tree_bytes_ = 0;
  std::atomic<bool> failed_ = false;
  double start_;
  std::atomic<double> cone_seconds_ = 0;
  double next_exploration_;
  int fruitless_explorations_ = 0;
};

}  // namespace kinkbound
