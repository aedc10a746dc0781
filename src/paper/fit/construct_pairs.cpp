// The two constructions in which a pair of large weights nearly cancels.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/arithmetic_mode.hpp"
#include "kinkbound/construct.hpp"
#include "paper/fit/sample_rows.hpp"
#include "proof/paper/constructions.hpp"

namespace kinkbound {
namespace pairs {
namespace {

void require_plant(const char* option, double size) {
  require(size == 0 || (size >= 1e-100 && size <= 1e100),
          "{} is {}, but must be 0, or from 1e-100 to 1e100", option, size);
}

/// Gives the unit a random hyperplane that passes within `reach` of the origin.
void draw_unit(Random& random, Network& network, Index unit, double reach) {
  sampling::draw_point(random, &network.hidden_weight(unit, 0), network.inputs());
  network.hidden_bias[unit] = reach * (2 * random.uniform() - 1);
}

/// The second unit's input is `scale` times the first's, less `shift`.
void plant(Random& random, Network& network, Index unit, double size, double scale, double shift) {
  draw_unit(random, network, unit, 0.4);
  for (Index i = 0; i < network.inputs(); ++i) {
    network.hidden_weight(unit + 1, i) = scale * network.hidden_weight(unit, i);
  }
  network.hidden_bias[unit + 1] = scale * network.hidden_bias[unit] - shift;
  network.output_weight(0, unit) = size;
  network.output_weight(0, unit + 1) = -size / scale;
}

/// The slope just past the kink of unit `planted`, with the first `width` units counted too.
double slope_past(const Network& network, Index width, Index planted) {
  const Index dim = network.inputs();
  const double* normal = &network.hidden_weight(planted, 0);
  std::vector<double> gradient(dim);
  const auto add = [&](Index unit) {
    for (Index i = 0; i < dim; ++i) {
      gradient[i] += network.output_weight(0, unit) * network.hidden_weight(unit, i);
    }
  };
  add(planted);
  for (Index unit = 0; unit < width; ++unit) {
    const double cosine = sampling::ordered_dot(&network.hidden_weight(unit, 0), normal, dim);
    if (network.hidden_bias[unit] > network.hidden_bias[planted] * cosine) {
      add(unit);
    }
  }
  return std::sqrt(sampling::ordered_dot(gradient.data(), gradient.data(), dim));
}

/// Every smooth activation bends most within [-4, 4].
double steepest_difference(const Activation& activation, double step) {
  double most = 0;
  for (int tick = -4096; tick <= 4096; ++tick) {
    const double z = tick / 1024.0;
    most = std::max(most, std::abs(activation.slope(z) - activation.slope(z - step)));
  }
  return most / step;
}

}  // namespace
}  // namespace pairs

Construction construct_planted(const PlantedOptions& options) {
  require_default_arithmetic();
  require(options.width >= 0, "`width` is {}, but must not be negative", options.width);
  sampling::require_size(options.width, options.dim, 2);
  pairs::require_plant("`cancelling`", options.cancelling);
  pairs::require_plant("`near_parallel`", options.near_parallel);
  require(options.cancelling > 0 || options.near_parallel > 0,
          "`cancelling` and `near_parallel` are both 0, which plants nothing: raise one");
  require(options.spacing >= 1e-15 && options.spacing <= 0.5,
          "`spacing` is {}, but must be from 1e-15 to 0.5", options.spacing);
  const Index parallel = options.width + (options.cancelling > 0 ? 2 : 0);
  Construction built{.kind = Construction::Kind::planted,
                     .network = sampling::blank_network(
                         parallel + (options.near_parallel > 0 ? 2 : 0), options.dim),
                     .domain = Domain::ball(1),
                     .coefficient = options.near_parallel};
  Network& network = built.network;
  Random random(options.seed, sampling::kConstructionStream);
  // Of the planted units, only one of the near-parallel pair adds to the slope.
  std::vector<Index> counted;
  for (Index unit = 0; unit < options.width; ++unit) {
    pairs::draw_unit(random, network, unit, 0.8);
    network.output_weight(0, unit) = random.normal();
    built.coefficient = std::max(built.coefficient, std::abs(network.output_weight(0, unit)));
    counted.push_back(unit);
  }
  if (options.cancelling > 0) {
    // Doubling is exact, so the rows differ and yet the units cancel.
    pairs::plant(random, network, options.width, options.cancelling, 2, 0);
  }
  if (options.near_parallel > 0) {
    pairs::plant(random, network, parallel, options.near_parallel, 1, options.spacing);
    counted.push_back(parallel);
    built.slope = pairs::slope_past(network, options.width, parallel);
  }
  built.upper = proof::unit_slopes_above(network, counted);
  return built;
}

Construction construct_finite_difference(const FiniteDifferenceOptions& options) {
  require_default_arithmetic();
  sampling::require_size(2, options.dim);
  const Activation& activation = options.activation;
  require(!activation.is_piecewise_linear() &&
              (activation.kind() != Activation::Kind::elu || activation.parameter() == 1),
          "the activation {} is not one of the smooth ones: use tanh, sigmoid, gelu, gelu_tanh, "
          "silu, softplus or elu, or see what kinks do with `construct planted`",
          activation.name());
  require(options.step >= 1e-9 && options.step <= 1, "`step` is {}, but must be from 1e-9 to 1",
          options.step);
  Construction built{.kind = Construction::Kind::finite_difference,
                     .network = sampling::blank_network(2, options.dim),
                     .coefficient = 1 / options.step,
                     .slope = pairs::steepest_difference(activation, options.step)};
  Network& network = built.network;
  Random random(options.seed, sampling::kConstructionStream);
  sampling::draw_point(random, &network.hidden_weight(0, 0), options.dim);
  std::copy_n(&network.hidden_weight(0, 0), options.dim, &network.hidden_weight(1, 0));
  network.hidden_bias[0] = options.step;
  network.output_weight(0, 0) = built.coefficient;
  network.output_weight(0, 1) = -built.coefficient;
  network.activations = {activation};
  built.upper = proof::finite_difference_above(network, options.step);
  return built;
}

}  // namespace kinkbound
