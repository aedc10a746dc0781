// The canonical form of Lemmas 2.1 and 2.2 on a domain, with no rounding: units on one hyperplane
// are merged, kinks that cancel are gone, and kinks that miss the domain are part of a slope.
#pragma once

#include <optional>
#include <vector>

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"
#include "model/exact.hpp"

namespace kinkbound {

/// One exact number for each chosen output.
using ExactVector = std::vector<Rational>;

bool is_zero(const ExactVector& vector);

/// jump * relu(z - threshold), with z as in the Direction that holds it.
struct Kink {
  Rational threshold;
  ExactVector jump;
};

/// All that the piecewise-linear units with parallel rows add up to: a function of
/// z = <row of units[0], x>, over the free inputs.
struct Direction {
  std::vector<Index> units;
  /// If set, there is one unit, and each vector below is a single factor of its output weights.
  bool factored = false;
  /// The slope in z before the first kink.
  ExactVector first_slope;
  /// Nonzero, strictly inside the domain, by increasing threshold.
  std::vector<Kink> kinks;
};

/// Smooth units that agree in row, bias and activation, with their output weights summed.
struct SmoothTerm {
  std::vector<Index> units;
  /// Empty if there is one unit and its stored output weights serve.
  ExactVector output;
};

/// Units in no direction and no smooth term are constant on the domain.
struct KinkForm {
  /// The inputs that the domain lets vary, and the domain over them.
  std::vector<Index> free_inputs;
  Domain domain;
  /// The hidden weights of the free inputs, if some input is fixed.
  std::optional<Matrix> restricted_weight;
  /// The hidden biases, with the fixed inputs' part added.
  std::vector<Rational> biases;
  std::vector<Direction> directions;
  std::vector<SmoothTerm> smooth_terms;

  [[nodiscard]] const Matrix& rows(const Network& network) const {
    return restricted_weight ? *restricted_weight : network.hidden_weight;
  }
  [[nodiscard]] Index kink_count() const;
};

/// `network` and `question` must have passed `checked_question`.
KinkForm kink_form(const Network& network, const Question& question);

}  // namespace kinkbound
