// Ranges to second order, on a small box or ball of up to a few hundred inputs.
//
// Write a point as center + radii * z, for z in the unit cube or ball. A unit's pre-activation is
// t + e, where t = <gradient, z> and e lies in a proved interval. Its value lies between two
// parabolas: slope * (t + e) + offset + curvature * t^2. Back-substitution takes the lines, and the
// squares of all units add up to one quadratic form in z, which a Cholesky factorisation bounds.
// Lines alone let every unit stray its farthest at once. In the form the strays cancel.
#pragma once

#include "proof/graph/back_substitution.hpp"

namespace kinkbound::proof {

class SecondOrderRanges {
 public:
  /// The region must be a box of the inputs themselves, and not a chart.
  SecondOrderRanges(const GraphProblem& problem, const InputSet& region,
                    BackSubstitution& substitution);

  /// Narrows the ranges of these entries of a node, unless that is past its budget or has stopped
  /// paying. All earlier nodes with units must have had this and `fit`.
  void narrow(Index node, std::span<const Index> unstable, Ranges& ranges);
  /// Finds the node's parabolas, once its units have their bounds.
  void fit(Index node, const Ranges& ranges);

 private:
  struct CurvedUnit {
    /// In its node.
    Index entry;
    Vector gradient;
    /// At least |t|.
    double reach;
    /// Contains e.
    Interval rest;
    /// Of the lower and the upper parabola.
    std::array<double, 2> curvatures{};
  };

  void narrow_some(Index node, std::span<const Index> entries, Ranges& ranges);
  /// Adds the squares of a node's units, whose values have these coefficients.
  void add_squares(Index node, View<double> coefficients);
  /// At least the largest value of a column's form.
  double form_maximum(Index column);

  const GraphProblem& problem_;
  BackSubstitution& substitution_;
  bool round_;
  Vector center_;
  Vector radii_;
  /// With the parabolas' lines in place of the units' own.
  Ranges lines_;
  std::vector<std::vector<CurvedUnit>> curved_;
  /// For each node, one row a curved unit: the lower triangle of gradient * gradient'.
  std::vector<Matrix> squares_;
  /// The same for each column, and the size of the terms that it was summed from.
  Matrix forms_;
  Vector form_sizes_;
  Matrix scratch_;
  double pass_work_ = 0;
  double work_left_;
  Index curved_units_ = 0;
  bool given_up_ = false;
};

}  // namespace kinkbound::proof
