// Linear bounds on pre-activations by back-substitution, known as CROWN (Zhang et al., 2018) or
// DeepPoly. A combination of pre-activations is rewritten node by node, from the last to the input.
// A unit's value gives way to its upper line where its coefficient is positive, and else its lower.
#pragma once

#include <span>

#include "proof/graph/problem.hpp"
#include "proof/graph/tuned_lines.hpp"
#include "proof/tree/input_region.hpp"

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

class BackSubstitution {
 public:
  BackSubstitution(const GraphProblem& problem, double safety_factor)
      : problem_(problem), safety_factor_(safety_factor), coefficients_(problem.size()) {}

  /// Sees the coefficients of a node's values, one row an entry, before its lines take their place.
  using Observer = std::function<void(Index node, View<double> coefficients)>;

  /// Bounds each of `columns` combinations from above. `seeds` must be sorted by unit. The units
  /// before the last seed's node must have their lines in `ranges`.
  void run(const Ranges& ranges, std::span<const Seed> seeds, Index columns,
           const Observer& observer = {});
  /// How many columns one run should have at most.
  [[nodiscard]] Index most_columns() const;

  /// Combination c is at most <slopes(:, c), x> + bias(c) w + offset(c) + error(c).
  [[nodiscard]] View<double> slopes() { return block(0); }
  [[nodiscard]] double bias(Index column) const { return biases_[column]; }
  [[nodiscard]] double offset(Index column) const { return offsets_[column]; }
  [[nodiscard]] double error(Index column) const { return errors_[column]; }

  [[nodiscard]] double safety_factor() const { return safety_factor_; }

  /// At least each bound throughout a boxed region. May be infinite or NaN. With no box, the run
  /// must have met only nodes whose absolute sums hold throughout the region, or had all slopes 0.
  const std::vector<double>& maxima(const InputRegion& region);
  /// A run and its maxima, and then `rounds` more in which each combination tunes the lines of
  /// smooth units for itself. Returns the least bounds. `slopes` and the rest are of the last run.
  const std::vector<double>& tuned_maxima(const Ranges& ranges, std::span<const Seed> seeds,
                                          Index columns, const InputRegion& region, int rounds);

 private:
  void substitute(const Ranges& ranges, std::span<const Seed> seeds, const Observer& observer = {});
  void follow_best_points(const Ranges& ranges, const InputRegion& region, Index last, double step);
  [[nodiscard]] View<double> block(Index node);
  void start_block(Index node);

  const GraphProblem& problem_;
  double safety_factor_;
  Index width_ = 0;
  /// For each node, the coefficients of its values: one row an entry. Empty until it is reached.
  std::vector<std::vector<double>> coefficients_;
  std::vector<double> biases_;
  std::vector<double> offsets_;
  std::vector<double> errors_;
  std::vector<double> maxima_;
  std::vector<double> scratch_;
  /// For each node, its lines, and whether this run uses them. Empty if no node's does.
  std::vector<TunedLines> lines_;
  std::vector<bool> tuned_;
};

}  // namespace kinkbound::proof
