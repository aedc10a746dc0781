// What a typical sample satisfies, whatever the network: "Good events" in
// docs/theory/explicit-floor.md.
#pragma once

#include <cstdint>
#include <optional>

#include "kinkbound/floor.hpp"

namespace kinkbound::law {

/// The data of one output.
struct ScalarLaw {
  double n = 0;
  double d = 0;
  InputLaw inputs = InputLaw::sphere;
  double concentration = 1;
  /// None for fair signs.
  std::optional<double> noise;
  double delta = 0.01;

  [[nodiscard]] double variance() const { return noise.value_or(1); }
  [[nodiscard]] bool signs_on_sphere() const {
    return inputs == InputLaw::sphere && !noise && n >= 2 && d >= 3;
  }
};

struct GoodEvents {
  /// The root mean square of <w, x> over the sample is at most omega |w|.
  double omega = 0;
  /// J: no deep unit is active on more points. 0 where no such count is used.
  std::int64_t cap_points = 0;
  double c0 = 1;
  /// How fast a unit's values on the sample move with its weights.
  double gamma = 0;
  /// N: each sign occurs at least this often.
  double class_size = 0;
  /// S0: the labels' standard deviation is at least this.
  double label_spread = 0;
  /// Z: the noise's mean square is at least this.
  double noise_energy = 1;
  /// Delta: how far the noise's correlation with the labels may fall short.
  double shortfall = 0;
  /// The failure probability that is left for the union over networks.
  double delta_net = 0;
};

/// A bound on the chance that some input lies outside the domain.
double escape_probability(const ScalarLaw& law);

/// An omega that fails with probability at most `delta`.
double spectral_bound(const ScalarLaw& law, double delta);

/// Needs escape_probability(law) < law.delta.
GoodEvents good_events(const ScalarLaw& law);

}  // namespace kinkbound::law
