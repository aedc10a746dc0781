#pragma once

#include <span>
#include <vector>

#include "certify/ridge/witness/feasible_set.hpp"
#include "certify/ridge/witness/tuning.hpp"
#include "model/ridge/ridge_form.hpp"

namespace kinkbound::witness {

/// Where the slope of a ridge jumps. A smooth ridge is given a staircase of these as its outline.
struct Kink {
  Index ridge;
  double threshold;
  double jump;
  bool sharp = true;  ///< false for a mere stair
};

/// The question that a search answers, with what all its parts need to know of the network.
class SearchProblem {
 public:
  SearchProblem(const RidgeForm& ridge_form, Norm chosen_norm, Metric chosen_metric);

  /// The true slope of a ridge at z = <row, x>, from the left at a threshold.
  [[nodiscard]] double slope(Index ridge, double z) const;
  [[nodiscard]] Vector slopes(const Vector& z) const;
  [[nodiscard]] std::span<const Kink> kinks_of(Index ridge) const {
    return {kinks.data() + first_kink_[ridge], kinks.data() + first_kink_[ridge + 1]};
  }
  [[nodiscard]] bool is_smooth(Index ridge) const { return form.ridges[ridge].smooth.has_value(); }
  /// How many passes over the weights fit in the budget.
  [[nodiscard]] int passes(const tuning::Budget& budget) const;
  /// Whether walks between the vertices of cells are possible and worth their cost.
  [[nodiscard]] bool walkable() const;

  /// J' p and J q, for the Jacobian J with these slopes.
  [[nodiscard]] Vector pull_back(const Vector& slopes, const Vector& p) const;
  [[nodiscard]] Vector push_forward(const Vector& slopes, const Vector& q) const;

  const RidgeForm& form;
  Norm norm;
  Metric metric;
  FeasibleSet region;
  std::vector<Kink> kinks;  ///< by ridge, then by threshold
  Vector first_slopes;      ///< of each ridge, before its kinks
  Vector row_lengths;
  Vector dual_row_lengths;  ///< in the dual of `norm`
  Vector output_lengths;    ///< in `norm`
  /// The typical distance of a kink from the origin.
  double scale = 1;
  bool any_smooth = false;

 private:
  void add_kinks(Index ridge);
  void add_staircase(Index ridge);

  std::vector<Index> first_kink_;
};

}  // namespace kinkbound::witness
