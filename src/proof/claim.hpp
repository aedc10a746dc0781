// What a solver may propose: ways to split a region, and reasons for a bound on one.
#pragma once

#include <cstdint>
#include <vector>

#include "kinkbound/matrix.hpp"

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
    kink,        ///< at threshold number `kink` of ridge `index`
    level,       ///< where <row, x> of the smooth ridge `index` equals `value`
    coordinate,  ///< where homogeneous coordinate `index` equals `value`
    chart,       ///< R^d only: the next face of the cube of half-width `value`
  };
  double value = 0;
  std::int32_t index = 0;
  std::int32_t kink = 0;
  Kind kind = Kind::kink;
};

/// A nonnegative weight on one of a region's constraints.
struct Multiplier {
  std::int32_t constraint;
  double weight;
};

struct Claim {
  enum class Kind : std::uint8_t {
    empty,       ///< `multipliers` show that the region has no interior
    triangle,    ///< the triangle inequality alone
    relaxation,  ///< `weights`, with `diagonal` or `normal` where they apply, prove `bound`
    cone,        ///< `multipliers` bound the cone goal on a region with no free ridge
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

  void reset(Kind new_kind) {
    kind = new_kind;
    bound = 0;
    weights.clear();
    diagonal.clear();
    normal.clear();
    multipliers.clear();
  }
};

}  // namespace kinkbound::proof
