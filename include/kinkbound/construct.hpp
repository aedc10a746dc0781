// The explicit networks of arXiv:2607.07778, and one that nearly meets the floor.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kinkbound/dataset.hpp"
#include "kinkbound/domain.hpp"
#include "kinkbound/network.hpp"
#include "kinkbound/run_control.hpp"

namespace kinkbound {

/// The hypothesis of Proposition 10.1: |<x_i, x_j>| <= 1/8 for all pairs of rows.
struct Separation {
  /// The first two are proved. `undecided` means that rounding error could tip it either way.
  enum class Verdict { holds, fails, undecided };
  Verdict verdict = Verdict::holds;
  /// The inner product of largest size, and its two rows, counted from 0. All 0 for one row.
  double inner_product = 0;
  Index first = 0;
  Index second = 0;
  /// Pairs whose caps are not proved to be disjoint. Negative inner products add none.
  std::int64_t overlaps = 0;
  /// Estimate: the largest |f(x_i) - y_i|.
  double max_error = 0;
};

/// Where a unit is active on the circle, in radians.
struct Arc {
  double center = 0;
  double half_width = 0;
};

struct Construction {
  enum class Kind { caps, circle, planted, finite_difference, matching };
  Kind kind = Kind::caps;
  Network network{};
  /// Where the figures below hold, in the 2-norm.
  Domain domain{};
  /// Estimate: the largest output weight, once equal kinks are merged, times the slope of its
  /// unit's input (on the sphere: along it, at the kink). Rigidity says that it is at most 2 L.
  double coefficient = 0;
  /// Estimate: the steepest slope that the construction is known to have. For the circle it is the
  /// constant along arcs for the exact angles, which the stored weights only approximate.
  std::optional<double> slope{};
  /// Proved for the stored weights: the Lipschitz constant is at most this.
  std::optional<double> upper{};
  /// For caps.
  std::optional<Separation> separation{};
  /// For the circle: one for each unit.
  std::vector<Arc> arcs{};
  /// For matching: the mean squared error on the rows, in float64.
  std::optional<double> mse{};
};

/// Proposition 10.1: the sum of 4 y_i relu(<x_i, x> - 3/4). The paper's second unit for each row is
/// zero on the sphere, and is left out. Needs rows on the unit sphere and one column of numbers as
/// labels. Throws InputError, and Interrupted if `run.stop` fires.
Construction construct_caps(const Dataset& data, const RunControl& run = {});

struct CircleOptions {
  /// The jump in slope at each kink: the paper's Lambda.
  double jump = 1;
  /// The constant is to be at most jump / ratio. Default: the paper's instance with ratio 4.99.
  /// A ratio is met along chords, and so is 4.3% more along arcs.
  std::optional<double> ratio{};
};

/// Proposition 3.3: four units on the circle whose jumps in slope cancel.
Construction construct_circle(const CircleOptions& options = {});

struct PlantedOptions {
  Index dim = 5;
  /// Random units. The planted ones follow them.
  Index width = 10;
  /// The coefficients, plus and minus, of two units on one hyperplane. 0 leaves them out.
  double cancelling = 1e6;
  /// The same for two units on parallel hyperplanes that lie `spacing` apart.
  double near_parallel = 1e4;
  double spacing = 1e-3;
  std::uint64_t seed = 0;
};

/// Section 11: a random ReLU network on the unit ball, with pairs of large coefficients planted.
Construction construct_planted(const PlantedOptions& options = {});

struct FiniteDifferenceOptions {
  Index dim = 1;
  /// A smooth one.
  Activation activation = Activation::named("tanh");
  double step = 1e-3;
  /// Chooses the unit vector u.
  std::uint64_t seed = 0;
};

/// Section 10: (activation(<u, x> + step) - activation(<u, x>)) / step, whose constant stays
/// bounded as its weights grow.
Construction construct_finite_difference(const FiniteDifferenceOptions& options = {});

struct MatchingOptions {
  /// Absolute values, and so kinks.
  Index width = 0;
  /// The mean squared error to have, below 1.
  double mse = 0;
  std::uint64_t seed = 0;
  RunControl run{};
};

/// A fit of labels of -1 and 1 on linearly independent rows. On random rows of the sphere, with
/// width << rows << inputs, its constant is about (1 - sqrt(mse)) sqrt(2 rows / width): 2.6 times
/// the law's floor. Throws InputError, and Interrupted if `run.stop` fires.
Construction construct_matching(const Dataset& data, const MatchingOptions& options);

}  // namespace kinkbound
