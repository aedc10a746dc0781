// Recognises a formula as one hidden unit.
#pragma once

#include <optional>
#include <string>

#include "kinkbound/activation.hpp"
#include "lower/elements.hpp"
#include "lower/formulas/formula.hpp"

namespace kinkbound::io {

/// gain * activation(input(z)) + rest(z), where `input` and `rest` are lines.
struct FormulaUnit {
  /// Empty if the formula is a line.
  std::optional<Activation> activation;
  Polynomial input;
  Rational gain;
  Polynomial rest;
  /// Whether a number here is only the formula's own to within float64.
  bool rounded = false;
  /// Any other difference from the formula.
  std::string assumption;
};

/// Throws InputError if the formula is no unit. `element` is the type of the graph's constants.
FormulaUnit unit_of(const Formula& formula, Element element);

/// The nearest double. Sets `rounded` if that is another number.
double nearest_double(const Rational& value, bool& rounded);

}  // namespace kinkbound::io
