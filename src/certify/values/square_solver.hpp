// Proposes the tilts and the pivots that bound a goal by squares. Each variable becomes a short
// vector, and iterations forward and back climb to the optimum of the semidefinite relaxation.
#pragma once

#include "base/random.hpp"
#include "proof/values/squares.hpp"

namespace kinkbound {

/// Where iterations ended, by the variables' names and without their sizes. Those on a smaller part
/// start from it.
struct SquareState {
  Matrix adjoints;
  /// The multipliers of |z| + z >= 0 and of |z| - z >= 0.
  Matrix tilts;
};

class SquareSolver : public proof::Pivots {
 public:
  /// The first two must outlive it. `start` may be empty.
  SquareSolver(const proof::ValueProblem& problem, const proof::SquareForm& form, Index goal,
               const SquareState& start, Random& random);

  /// Returns an estimate of the relaxation's value. Short steps of the tilts are slow, but settle.
  double iterate(int count, double tilt_step, const std::function<bool()>& stop);
  void save(SquareState& state) const;
  /// In the search's coordinates.
  [[nodiscard]] Vector point() const;
  /// For each input, its share in the bound.
  [[nodiscard]] Vector input_costs() const;

  /// Writes the tilts, and makes this ready to choose pivots. These allow for directions that the
  /// vectors do not see, the more so with a larger `caution`.
  void propose(double caution, proof::Claim& claim);
  void begin(const Matrix& rows) override;
  double pivot(Index variable, std::span<const double> products, double own) override;
  double reach_inputs(View<const double> quadratic) override;

 private:
  [[nodiscard]] Index free_inputs() const { return form_.stages[0].count(); }
  double iteration_once();
  void place_inputs();
  void solve_alone(Index j);
  void solve_pair(Index base, Index j);
  void move_tilts(Index j, float step);
  void solve_stage(const proof::SquareForm::Stage& stage);

  const proof::ValueProblem& problem_;
  const proof::SquareForm& form_;
  /// The goal is divided by this.
  double scale_ = 1;
  std::vector<FloatMatrix> sources_;
  FloatMatrix outputs_;
  /// A row for each variable: its vector, that of its source, and the derivatives in both.
  FloatMatrix vectors_;
  FloatMatrix given_;
  FloatMatrix adjoints_;
  FloatMatrix pulls_;
  FloatMatrix tilts_;
  FloatVector shears_;
  /// Twice each variable's y.
  FloatVector weights_;
  std::vector<bool> is_base_;
  float tilt_step_ = 0;
  float ball_weight_ = 0;

  double caution_ = 0;
  /// The sheared vectors, and the squared lengths that they may have.
  Matrix sheared_;
  Vector squares_;
  /// In the last stage: its rows, their vectors, and their spread if the variables were unrelated.
  Matrix rows_;
  Matrix row_vectors_;
  Matrix row_spread_;
  Vector sum_;
};

}  // namespace kinkbound
