// What is proved of a coupled node on a region. Each kind has its rule in a file of its own, and
// docs/theory/products.md derives them.
#pragma once

#include <functional>

#include "proof/arithmetic/interval_arithmetic.hpp"
#include "proof/couplings/plane.hpp"
#include "proof/couplings/tangent_graph.hpp"

namespace kinkbound::proof {

/// A ball in the 2-norm.
struct Ball {
  Vector center;
  double radius = kUnproved;
};

/// What a rule may ask about its pre-activation u on the region.
class PreActivation {
 public:
  PreActivation() = default;
  PreActivation(const PreActivation&) = delete;
  PreActivation& operator=(const PreActivation&) = delete;
  virtual ~PreActivation() = default;

  [[nodiscard]] virtual std::span<const Interval> ranges() const = 0;
  /// At least the greatest value of each row times u. May be infinite.
  virtual std::vector<double> maxima(const SparseRows<double>& rows) = 0;
  /// A ball that holds all of u. It may have no center, and then its radius is infinite.
  virtual Ball ball() = 0;
  /// At most the length of a run of entries, if they are affine in the inputs. Else 0.
  virtual double affine_distance(Index first, Index size) = 0;
  /// Any direction along which that run may stay farther from 0 than along `start`, or none.
  virtual Vector better_direction(Index first, const Vector& start) = 0;
};

struct CouplingBounds {
  CouplingBounds(Index size, Index group) : values(size, Interval(0)), plane(size, group) {}

  std::vector<Interval> values;
  Plane plane;
  /// The point about which the plane's rows are stated.
  Vector center;
  /// Continues a tangent graph from the node of du, and returns that of the values' tangent. Empty
  /// if the slopes have no bound.
  std::function<Index(TangentBuilder&, Index du, Forms)> add_tangent;
  /// Whether `Forms` matters to it.
  bool has_forms = false;
  /// A vector that is normalised may be 0, so that only epsilon bounds the slope.
  bool may_vanish = false;
};

CouplingBounds coupling_bounds(const Products& rule, PreActivation& u);
CouplingBounds coupling_bounds(const Normalisation& rule, PreActivation& u);
CouplingBounds coupling_bounds(const Length& rule, PreActivation& u);
CouplingBounds coupling_bounds(const Softmax& rule, PreActivation& u);
CouplingBounds coupling_bounds(const LogSumExp& rule, PreActivation& u);
CouplingBounds coupling_bounds(const LstmOutput& rule, PreActivation& u);

// What the rules share.

/// The middles of the ranges, with 0 for one that has none.
Vector middles_of(std::span<const Interval> ranges);
/// The ball about `center` that holds the ranges.
Ball ball_around(Vector center, std::span<const Interval> ranges);
/// Whether a row of a plane that leaves `remainder` says more than the bare `values`.
inline bool is_worth_a_row(Interval remainder, Interval values) {
  return remainder.high - remainder.low < values.high - values.low;
}
/// One row for each run of `group` entries, with these weights, and then rows of 0 up to `rows`.
LinearOperator sums_of_runs(const Vector& weights, Index group, Index rows);
/// Entry j is weights[j] times entry j / group of as many as there are runs.
LinearOperator spread_over_runs(const Vector& weights, Index group);
/// 1 for the first entry of each run, and 0 for the others.
Vector firsts_of_runs(Index size, Index group);

}  // namespace kinkbound::proof
