// The floor for any activation: exact fits of fair signs on the sphere that see few directions.
#pragma once

#include "paper/law/claim.hpp"

namespace kinkbound::law {

class ProjectionFloor {
 public:
  /// The function depends on its input through `directions` < d linear forms.
  ProjectionFloor(const ScalarLaw& law, double directions, double weight);

  /// From the points that project into the ball of radius `tau`, cubes of side `side`, and a net
  /// of frames of mesh `rho`.
  [[nodiscard]] ScalarFloor at(double tau, double side, double rho) const;
  [[nodiscard]] ScalarFloor search() const;

 private:
  [[nodiscard]] double collision_exponent(double tau, double side) const;
  [[nodiscard]] double frame_entropy(double rho) const;
  [[nodiscard]] double finest_side(double tau, double rho) const;

  ScalarLaw law_;
  double directions_;
  double omega_;
  double log_ball_volume_;
  double penalty_;
};

}  // namespace kinkbound::law
