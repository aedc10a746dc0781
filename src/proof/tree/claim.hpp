// What a solver may propose: ways to split a region, and reasons for a bound on one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kinkbound/matrix.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

/// What a tree bounds in each region.
enum class Goal : std::uint8_t {
  jacobian,    ///< the norm of the Jacobian; on the sphere, over the ball inside it
  tangential,  ///< the norm of the Jacobian along the sphere
  cone,        ///< the Jacobian of |x| (f(x / |x|) - level), which also bounds the chord constant
};

/// Side 0 is below the cut, or inside the chart; side 1 is the rest.
struct Split {
  enum class Kind : std::uint8_t {
    kink,        ///< at threshold number `kink` of ridge `index`; in cells, at that breakpoint of
                 ///< unit `index`
    level,       ///< where <row, x> of the smooth ridge `index` equals `value`; in a graph, where
                 ///< the pre-activation of unit `index` does, and side 0 owns the cut itself
    coordinate,  ///< where homogeneous coordinate `index` equals `value`
    chart,  ///< R^d only: the next face of the cube of half-width `value`; in cells, at 0 in input
            ///< `index`, which is then taken as unbounded on the scale of `value`
    slice,  ///< graphs only: before slice `index` of the Jacobian
  };
  double value = 0;
  std::int32_t index = 0;
  std::int32_t kink = 0;
  Kind kind = Kind::kink;
  /// Graphs only: the units' ranges are not tightened at this node, but passed on as they came.
  bool skips_ranges = false;
};

/// A nonnegative weight on one of a region's constraints.
struct Multiplier {
  std::int32_t constraint;
  double weight;
};

/// The scale that an ellipsoid claim gives to the tangent of one unstable unit.
struct UnitRadius {
  std::int32_t unit;
  double radius;
  /// The slopes that the claim allows the unit. None: all that its activation has.
  std::optional<Interval> slopes;
};

/// How a claim about a value trades one unit's value for its pre-activation. `proof/values/checker`
/// says what the two numbers mean.
struct Tilt {
  std::int32_t unit;
  double slope;
  double weight;
};

struct Claim {
  enum class Kind : std::uint8_t {
    empty,       ///< `multipliers` show that the region has no interior
    triangle,    ///< the triangle inequality alone
    relaxation,  ///< `weights`, with `diagonal` or `normal` where they apply, prove `bound`
    cone,        ///< `multipliers` bound the cone goal on a region with no free ridge
    ellipsoid,   ///< graphs: `radii`, with `scales` where they apply, prove `bound`
    taylor,      ///< graphs: a first-order expansion of the Jacobian, with its remainder
    norms,       ///< graphs: the norm of each linear step
    folded,      ///< graphs: as `ellipsoid`, but checked on the listed units alone
    cell,        ///< cells: the checker finds the proof of `bound` by itself
    halving,     ///< graphs: the checker halves the box until Taylor bounds prove `bound`
    tangents,  ///< general graphs: ellipsoids on tangent graphs, with all their numbers in `normal`
    randomised,  ///< graphs: as `ellipsoid`, but checked by a randomised test with no dense matrix
    tilts,       ///< values: back-substitution with `tilts`
  };
  Kind kind = Kind::triangle;
  double bound = 0;
  /// y, one for each free ridge in order.
  std::vector<float> weights;
  /// For the norms 1 and inf: the proportions of the diagonal that dominates M(y).
  std::vector<float> diagonal;
  /// For the tangential goal: a vector u, with <u, x> kept from 0 by `multipliers`.
  std::vector<double> normal;
  std::vector<Multiplier> multipliers;
  /// By rising unit.
  std::vector<UnitRadius> radii;
  /// For ellipsoids: a weight for each group of inputs (from the inf-norm), and then of outputs
  /// (into the 1-norm). For norms: the numbers that the way back through the graph asks for, in
  /// order.
  std::vector<double> scales;
  /// By rising unit.
  std::vector<Tilt> tilts;

  void reset(Kind new_kind) {
    kind = new_kind;
    bound = 0;
    weights.clear();
    diagonal.clear();
    normal.clear();
    multipliers.clear();
    radii.clear();
    scales.clear();
    tilts.clear();
  }
};

}  // namespace kinkbound::proof
