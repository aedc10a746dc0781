// The Jacobian of a graph at one point, in float64, and a pair of points that shows its norm.
#pragma once

#include <optional>

#include "kinkbound/bracket.hpp"
#include "model/pass.hpp"
#include "proof/graph/problem.hpp"

namespace kinkbound {

class LocalSlope {
 public:
  /// On the sphere, `problem` has the ball inside it.
  LocalSlope(const proof::GraphProblem& problem, bool on_sphere);

  /// The nearest point of the domain, more or less.
  [[nodiscard]] Vector projected(Vector point) const;
  /// An estimate of the Jacobian's norm at a point of the domain. Where the Jacobian is too large
  /// to write out, the estimate climbs from the output direction `guess`, if that is not empty.
  double norm_at(const Vector& point, const Vector& guess);
  /// Two points of the domain near the last one, and an estimate of the slope between them.
  std::optional<std::pair<Witness, double>> pair();
  /// Any two points of the domain.
  [[nodiscard]] Witness any_pair() const;

 private:
  Vector tangent(const Vector& direction) {
    return pass_.tangents(direction.transpose()).transpose();
  }
  /// Also clears `same_cell` if the slopes at `point` are not those at the last one.
  Vector outputs_nearby(const Vector& point, bool& same_cell);
  void write_out_jacobian();
  [[nodiscard]] Vector steepest_output_of_jacobian() const;
  [[nodiscard]] std::optional<Witness> pair_apart(double distance) const;
  [[nodiscard]] bool holds(const Vector& point) const;

  const proof::GraphProblem& problem_;
  bool on_sphere_;
  GraphPass pass_;
  GraphPass nearby_;
  Vector point_;
  /// Empty if it is too large.
  Matrix jacobian_;
  Vector direction_;
  double norm_ = 0;
};

/// The steepest pair that has been found near the points offered.
class SteepestPair {
 public:
  SteepestPair(const proof::GraphProblem& problem, bool on_sphere)
      : local_(problem, on_sphere), pair_(local_.any_pair()) {}

  /// `output` is as `LocalSlope::norm_at` takes it. True if the pair improved.
  bool offer(const Vector& point, const Vector& output);
  void adopt(const Witness& pair, double slope) {
    if (slope > slope_) {
      pair_ = pair;
      slope_ = slope;
    }
  }
  [[nodiscard]] Vector projected(Vector point) const { return local_.projected(std::move(point)); }
  /// An estimate that errs low.
  [[nodiscard]] double slope() const { return slope_; }
  [[nodiscard]] const Witness& pair() const { return pair_; }

 private:
  LocalSlope local_;
  double slope_ = 0;
  Witness pair_;
};

}  // namespace kinkbound
