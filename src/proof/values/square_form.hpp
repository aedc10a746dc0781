// A value graph on one part of its region, as linear functions of variables that each lie in
// [-1, 1] and are no larger in size than a linear function of earlier ones: their *source*.
//
// Variable 0 is the number 1, and the free inputs follow. A unit that is not stable has the value
// constant + middle * u + half * w, with |w| <= |u|. For a kink at 0, u is its pre-activation and
// w = |u|. For any other activation, u is the change from an anchor, and the two numbers span the
// slopes of the secants. The partner of a unit adds a second such term, in which u is the
// difference of their pre-activations.
#pragma once

#include "proof/values/problem.hpp"

namespace kinkbound::proof {

struct SquareForm {
  struct Variable {
    /// An input's number, or a unit's plus the number of inputs.
    Index name = 0;
    /// The variable of the unit whose partner this is, or 0.
    Index base = 0;
    /// The variable is w divided by this power of two.
    double size = 1;
    bool kinked = false;
    /// Of its source.
    double error = 0;
  };
  /// Variables whose sources read only those before `first`. Rows end in zeros.
  struct Stage {
    Index first;
    Matrix sources;

    [[nodiscard]] Index count() const { return sources.rows(); }
  };

  /// None if all units are stable, or if it would be too large. The `named` units get a variable
  /// even if they are stable. The graph must not be general.
  static std::optional<SquareForm> make(const ValueProblem& problem, const Ranges& ranges,
                                        std::span<const Interval> box,
                                        std::span<const Index> named = {});

  std::vector<Variable> variables;
  /// The first has the inputs, and none is empty.
  std::vector<Stage> stages;
  /// Input k is middle[k] + halves[k] times its variable, if it has one.
  Vector middle;
  Vector halves;
  /// A row for each raw output, or for each entry of a difference in the 2-norm.
  Matrix outputs;
  Vector output_errors;
  /// An error also has room for this share of its row's 1-norm, which pays for using it in a sum.
  double share = 0;
};

}  // namespace kinkbound::proof
