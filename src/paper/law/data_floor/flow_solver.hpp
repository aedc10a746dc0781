// The best flow on a working set of pairs. For a slope L, the fit nearest to the labels y has the
// dual: maximise <r, y> - |r|^2 / 2 - L sum |p| d. Ascent on that alternates with raising L to the
// floor that the flow gives, which never falls.
#pragma once

#include <unordered_set>

#include "paper/law/data_floor/pair_scan.hpp"

namespace kinkbound::flows {

struct Edge {
  Index from;
  Index to;
  double length;
};

class FlowSolver {
 public:
  /// `budget` is the summed squared error that a fit may have on the points.
  FlowSolver(const Points& points, double budget);

  /// Adds those that are new. When the set is full, pairs without flow make room.
  void add(const std::vector<Pair>& pairs);
  /// A few sweeps over the pairs that carry flow or should.
  void improve();

  /// The floor of the flow, not yet proved.
  [[nodiscard]] double slope() const { return slope_; }
  /// The fit that goes with the flow. It meets the slope only in the limit.
  [[nodiscard]] const Values& fit() const { return fit_; }
  [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }
  /// For each edge and label column.
  [[nodiscard]] const std::vector<double>& amounts() const { return amounts_; }

 private:
  [[nodiscard]] Index key(Index i, Index j) const;
  [[nodiscard]] bool idle(Index edge) const;
  void drop_idle_edges();
  // Each is compiled for one label column, and with kOutputs = 0 for any number.
  template <Index kOutputs>
  void step();
  template <Index kOutputs>
  void move(double momentum, double scale);
  template <Index kOutputs>
  double relax(Index edge);

  const Points& points_;
  double budget_;
  std::vector<double> mobility_;
  std::vector<Edge> edges_;
  std::unordered_set<Index> keys_;
  std::vector<Index> active_;
  std::vector<double> amounts_;
  std::vector<double> earlier_amounts_;
  Values fit_;
  double slope_ = 0;
  double scale_ = 1;
  /// Steps since the momentum was last dropped.
  double streak_ = 0;
};

}  // namespace kinkbound::flows
