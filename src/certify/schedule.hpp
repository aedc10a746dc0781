// The search runs in passes, each of which brings every leaf under a threshold. Work grows about
// exponentially as the threshold falls, so the last pass predicts the next: it should be a few
// times larger, so that little is redone. The clock plays no part, so that a run can be repeated.
#pragma once

#include <optional>

namespace kinkbound {

class Schedule {
 public:
  struct Progress {
    /// The largest bound of any open leaf, which the last pass has brought under its threshold.
    double bound;
    double target;
    double nodes;
  };

  /// `node_work` is in multiplications.
  explicit Schedule(double node_work) : node_work_(node_work) {}

  double next_threshold(const Progress& progress);
  /// The nodes of a dive are no pass. It leaves a bound that may be many times the target, so from
  /// then on the thresholds fall by factors.
  void restart_after_dive(double nodes) { dive_nodes_ = nodes; }

 private:
  double next_on_a_line(const Progress& progress, double least_step);

  std::optional<double> dive_nodes_;
  double node_work_;
  double threshold_ = 0;
  double step_ = 0;
  double nodes_ = 0;
};

}  // namespace kinkbound
