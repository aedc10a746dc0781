// Linear bounds on pre-activations by back-substitution, known as CROWN (Zhang et al., 2018) or
// DeepPoly. A combination of pre-activations is rewritten node by node, from the last to the input.
// A unit's value gives way to its upper line where its coefficient is positive, and else its lower.
// linear_sums.hpp accounts for the rounding.
#pragma once

#include <span>

#include "proof/graph/coefficient_blocks.hpp"
#include "proof/graph/tuned_lines.hpp"

namespace kinkbound::proof {

struct CouplingBounds;

/// What is proved of all units on one region.
struct Ranges {
  /// An entry of a coupled node has only its `range`.
  std::vector<UnitBounds> units;
  /// For every entry of every node: at least the sum of the absolute terms of its pre-activation.
  /// With no box, that holds where all |x_k| <= 1, and grows no faster than the largest.
  Vector absolute_sums;
  /// Two bounds crossed. Nothing else here is then valid.
  bool empty = false;
  /// Whether these hold for (x, w) in a box, and not for x in R^d or in an unbounded part of it.
  bool boxed = false;
  /// For each node, if it is coupled. Empty if none is.
  std::vector<std::shared_ptr<const CouplingBounds>> couplings{};
};

/// Combination `column` holds `weight` times the pre-activation of `unit`.
struct Seed {
  Index unit;
  Index column;
  double weight;
};

/// How each combination chooses lines for itself. A unit's value must be its activation's.
struct Tuning {
  /// Each costs a pass forward and a pass back.
  int rounds = 0;
  /// Whether piecewise-linear units are tuned too, and not only smooth ones.
  bool kinks = false;
  /// It ends once all bounds are under this.
  double enough = -kUnproved;
};

class BackSubstitution {
 public:
  BackSubstitution(const GraphProblem& problem, double safety_factor)
      : problem_(problem), blocks_(problem), sums_(problem, safety_factor) {}

  /// Sees the coefficients of a node's values, one row an entry, before its lines take their place.
  using Observer = std::function<void(Index node, View<double> coefficients)>;

  /// Bounds each of `columns` combinations from above. `seeds` must be sorted by unit. The units
  /// before the last seed's node must have their lines in `ranges`.
  void run(const Ranges& ranges, std::span<const Seed> seeds, Index columns,
           const Observer& observer = {});
  /// How many columns one run should have at most.
  [[nodiscard]] Index most_columns() const;

  /// Combination c is at most <slopes(:, c), x> + bias(c) w + offset(c) + error(c).
  [[nodiscard]] View<double> slopes() { return blocks_.view(0); }
  [[nodiscard]] double bias(Index column) const { return sums_.bias(column); }
  [[nodiscard]] double offset(Index column) const { return sums_.offset(column); }
  [[nodiscard]] double error(Index column) const { return sums_.error(column); }

  [[nodiscard]] double safety_factor() const { return sums_.safety_factor(); }

  /// At least each bound throughout a boxed region. May be infinite or NaN. With no box, the run
  /// must have met only nodes whose absolute sums hold throughout the region, or had all slopes 0.
  const std::vector<double>& maxima(const InputSet& region);
  /// A run and its maxima, and then more with tuned lines. Returns the least bounds. `slopes` and
  /// the rest are of the last run.
  const std::vector<double>& tuned_maxima(const Ranges& ranges, std::span<const Seed> seeds,
                                          Index columns, const InputSet& region, Tuning tuning);
  /// Narrows the ranges of these rising units to such bounds. Their ends cross on an empty region.
  void narrow(Ranges& ranges, std::span<const Index> units, const InputSet& region,
              Tuning tuning = {});

 private:
  void prepare(const Ranges& ranges, std::span<const Seed> seeds, Index columns, bool all_rows);
  void substitute(const Ranges& ranges, std::span<const Seed> seeds, const Observer& observer = {});
  void pass_node(const Ranges& ranges, Index index, NodeTerms terms);
  void follow_best_points(const InputSet& region, double step);

  const GraphProblem& problem_;
  CoefficientBlocks blocks_;
  LinearSums sums_;
  /// The last seed's node, and whether its seeds go straight to its sources.
  Index top_ = 0;
  bool skips_top_ = false;
  double largest_sum_ = 0;
  std::vector<Seed> seeds_;
  std::vector<double> maxima_;
  std::vector<double> least_;
  /// For each node up to `last_tuned_`, the lines that this run uses, if it has any.
  std::vector<TunedLines> lines_;
  Index last_tuned_ = 0;
};

}  // namespace kinkbound::proof
