// All that is proved of each smooth activation of bounded slope. smooth.hpp says what the parts
// must contain.
#pragma once

#include <optional>

#include "kinkbound/activation.hpp"
#include "proof/arithmetic/big_float.hpp"
#include "proof/arithmetic/interval.hpp"

namespace kinkbound::proof {

struct SmoothRule {
  /// The activation is at least `least`, and is least between `from` and `to`.
  struct Dip {
    double from;
    double to;
    double least;
  };

  Interval (*value_at)(double z, double parameter);
  Interval (*slopes)(Interval z, double parameter);
  Interval (*third_derivative)(Interval z, Interval slopes);
  /// In under 16 correctly rounded steps.
  void (*precise_value)(BigFloat& value, BigFloat& z, double parameter);
  /// The slope is monotone apart from at this point and at its negative.
  std::optional<double> turn{};
  /// None if it rises everywhere. Otherwise it falls to one least value, and then rises.
  std::optional<Dip> dip{};
};

/// Throws std::logic_error for a piecewise-linear or elementary function.
const SmoothRule& rule_of(const Activation& smooth);

}  // namespace kinkbound::proof
