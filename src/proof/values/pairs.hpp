// The ranges of the differences between paired units, and through them of the raw outputs.
#pragma once

#include "proof/graph/back_substitution.hpp"
#include "proof/values/graph.hpp"

namespace kinkbound::proof {

/// The difference of the pair's values is at least (side 0) or at most (side 1) that of their
/// pre-activations times one of these slopes.
Interval pair_slopes(const GraphProblem& joint, const Ranges& ranges, const UnitPair& pair,
                     int side);

/// At least weight * s * delta - slope * delta, for s in `slopes` and delta in `deltas`.
double sector_gain(double weight, double slope, Interval slopes, Interval deltas);

class PairFinder {
 public:
  /// `paired` has the graph's paired nodes. Both must outlive it.
  PairFinder(const ValueGraph& graph, const GraphProblem& paired, double safety_factor)
      : graph_(graph), paired_(paired), substitution_(paired, safety_factor) {}

  /// `ranges` must hold for the joint nodes on the region. The first call extends them.
  void tighten(Ranges& ranges, const InputRegion& region);

 private:
  void sum_absolute_terms(Index index, Ranges& ranges);
  void narrow_listed(const InputRegion& region, Ranges& ranges);
  void bound_pairs(std::span<const UnitPair> pairs, const InputRegion& region, Ranges& ranges);
  void bound_twins(Index index, const InputRegion& region, Ranges& ranges);

  const ValueGraph& graph_;
  const GraphProblem& paired_;
  BackSubstitution substitution_;
  std::vector<Index> listed_;
};

}  // namespace kinkbound::proof
